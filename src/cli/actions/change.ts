import { randomUUID } from 'node:crypto';
import { ON_PROBATION } from '../../api/addon-set.js';
import { isTrue } from '../../api/conditions.js';
import { REQUEST_ANNOTATION, SPEC_OWNER_ANNOTATION } from '../../api/names.js';
import { STALLED_PHASES } from '../../api/phases.js';
import { owningSetOf } from '../../fleet/index.js';
import type { ClusterFlags } from '../commands/flags.js';
import { nameOf, Session, type AddonOrSet } from '../session.js';
import { isObserved, progressLine, wavesTable } from '../view/tables.js';
import { sanitise, Screen } from '../view/terminal.js';
import { watchResources } from './watch.js';

export type Verb = 'upgrade' | 'rollback' | 'retry' | 'suspend' | 'resume';

export interface ChangeFlags extends ClusterFlags {
  to?: string;
  revision?: number;
  wait?: boolean;
  timeout?: number;
}

/** The phases of an addon or a set that end `--wait` with a failure. */
const FAILED_PHASES = [...STALLED_PHASES, 'Halted', 'RolledBack', 'Terminating'];

export async function change(verb: Verb, name: string, flags: ChangeFlags): Promise<void> {
  const session = new Session(flags);
  const before = await session.find(name);
  const earlierEvents = flags.wait ? await session.events(before) : [];
  const object = await session.patch(before, patchFor(verb, before, flags));
  console.log(`${nameOf(object)}: ${verb}${flags.to ? ` to ${flags.to}` : ''} requested.`);
  if (!flags.wait) return;

  const { namespace, uid } = object.metadata;
  const signal = flags.timeout ? AbortSignal.timeout(flags.timeout) : new AbortController().signal;
  const screen = new Screen();
  let acknowledged = false;
  let last: AddonOrSet | undefined;
  for await (const [current] of watchResources(
    session.client,
    { kinds: [object.kind], namespace, name: object.metadata.name },
    signal,
  )) {
    if (!current || current.metadata.uid !== uid) throw new Error(`${nameOf(object)} was deleted.`);
    // The operator removes the request annotation once the workflow has taken the request up.
    if (current.metadata.annotations?.[REQUEST_ANNOTATION] !== undefined && (verb === 'retry' || verb === 'rollback'))
      continue;
    if (!acknowledged && verb === 'rollback') {
      const known = new Set(earlierEvents.map((event) => event.metadata.name));
      const rejection = (await session.events(current)).find(
        (event) => event.reason === 'SignalRejected' && !known.has(event.metadata.name),
      );
      if (rejection)
        throw new Error(
          sanitise(rejection.message).replace(/^The signal "rollback" was ignored/, 'Nothing was rolled back'),
        );
    }
    acknowledged = true;
    last = current;
    const line = progressLine(current);
    screen.show(current.kind === 'AddonSet' ? `${line}\n${wavesTable(current)}` : line, [line]);
    const outcome = outcomeOf(verb, current);
    if (outcome === 'failed')
      throw new Error(`The ${verb} did not succeed. See "fitout status ${nameOf(current)} -n ${namespace ?? ''}".`);
    if (outcome === 'done') return;
  }
  stopWaiting(verb, object, last);
}

/** Handles the end of `--timeout`. It throws, unless the change is Ready everywhere and only probation is left. */
function stopWaiting(verb: Verb, object: AddonOrSet, last: AddonOrSet | undefined): void {
  const advice = `Follow it with "fitout status ${nameOf(object)} -n ${object.metadata.namespace ?? ''} --watch".`;
  if (verb === 'rollback' || !last || !isReadyOnProbation(last))
    throw new Error(`Stopped waiting, but the ${verb} goes on. ${advice}`);
  console.log(`Stopped waiting. ${nameOf(object)} is Ready but still on probation, so it may yet fail. ${advice}`);
}

function isReadyOnProbation(object: AddonOrSet): boolean {
  if (!isObserved(object)) return false;
  if (object.kind === 'Addon')
    return isTrue(object.status.conditions, 'Ready') && object.status.probationUntil !== undefined;
  const { reason, waves = [] } = object.status;
  return reason === ON_PROBATION && waves.every(({ total, updated }) => updated === total);
}

function patchFor(verb: Verb, object: AddonOrSet, { to, revision }: ChangeFlags): object {
  if (verb === 'retry' || verb === 'rollback') {
    if (revision !== undefined && object.kind === 'AddonSet') {
      throw new Error(
        'A set returns each cluster to what it had, so it takes no --revision. To go further back, change its template.',
      );
    }
    const request = JSON.stringify({ command: verb, revision, id: randomUUID() });
    return { metadata: { annotations: { [REQUEST_ANNOTATION]: request } } };
  }
  const owner = object.metadata.annotations?.[SPEC_OWNER_ANNOTATION];
  if (owner !== undefined) {
    const set = owningSetOf(object);
    const advice = set ? `Run "fitout ${verb} addonset/${set}", or give the set an override` : 'Change it there';
    throw new Error(`The spec of ${nameOf(object)} belongs to ${sanitise(owner)}, which would undo this. ${advice}.`);
  }
  if (verb !== 'upgrade') return { spec: { suspend: verb === 'suspend' } };
  return { spec: object.kind === 'Addon' ? { version: to } : { template: { spec: { version: to } } } };
}

/** Says whether `--wait` is over, and how it ended. `undefined` means to keep waiting. */
function outcomeOf(verb: Verb, object: AddonOrSet): 'done' | 'failed' | undefined {
  const { phase = '', reason, conditions } = object.status;
  if (!isObserved(object)) return undefined;
  if (verb === 'suspend') return 'done';
  // A suspended resource that is not Ready makes no progress until someone resumes it, so waiting is pointless.
  if (object.spec.suspend && !isTrue(conditions, 'Ready')) return 'failed';
  if (phase === 'RollingBack') return undefined;
  // `RolledBack` is a phase of a set, and the reason of a Running addon that has a hold.
  if (verb === 'rollback' && (phase === 'RolledBack' || reason === 'RolledBack')) return 'done';
  // An addon with a hold stays at the earlier revision after `resume`, and that counts as success.
  if (verb === 'resume' && phase === 'Running' && reason === 'RolledBack') return 'done';
  if (FAILED_PHASES.includes(phase) || reason === 'RolledBack') return 'failed';
  if (verb === 'rollback') return undefined;
  if (object.kind === 'Addon') return isTrue(conditions, 'Ready') && !object.status.probationUntil ? 'done' : undefined;
  return phase === 'Complete' ? 'done' : undefined;
}
