import { ADDON_SETS } from '../../api/addon-set.js';
import type { AddonRef } from '../../api/names.js';
import type { SetActivities } from '../../api/set-activities.js';
import { retryingConflicts } from '../../kube/errors.js';
import { rethrowAsFault } from '../../kube/faults.js';
import type { ActivityOptions } from '../environment.js';
import { outcomeOf } from '../outcome.js';
import { commandSet } from './command.js';
import { keyOfSet, setEnvironment } from './environment.js';
import { moveClusters } from './move.js';
import { surveySet } from './survey.js';

export function createSetActivities(options: ActivityOptions): SetActivities {
  const env = setEnvironment(options);
  const run = <T>(ref: AddonRef, work: (signal: AbortSignal) => Promise<T>) =>
    outcomeOf(env.log, ref, (signal) =>
      work(signal).catch(rethrowAsFault({ kind: ADDON_SETS.kind, ...keyOfSet(ref) })),
    );
  return {
    surveySet: (ref, notices, refused) =>
      run(ref, () => retryingConflicts(() => surveySet(env, ref, notices, refused))),
    moveClusters: (ref, basis, moves) => run(ref, (signal) => moveClusters(env, ref, { basis, moves }, signal)),
    commandSet: (ref, command) => run(ref, () => commandSet(env, ref, command)),
  };
}
