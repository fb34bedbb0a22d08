import type { EventRecord } from '../../api/activities.js';
import type { AddonSetStatus, ClusterFailure } from '../../api/addon-set.js';
import { backoff } from '../../api/duration.js';
import type { Problem } from '../../api/fault.js';
import type { VersionedSetPlan } from '../../api/set-activities.js';
import type { Command, Message } from '../../api/signals.js';
import { ignored } from '../commands.js';
import type { RequestState } from '../requests.js';

/** It crosses continue-as-new. How far the rollout has come is in Kubernetes, and none of this is needed to go on. */
export interface SetState {
  commands: Command[];
  notices: EventRecord[];
  request: RequestState;
  status?: AddonSetStatus;
  /** Failed steps in a row. */
  failures: number;
  trouble?: Problem;
  /** Clusters whose Addons could not be written, and when to try them again. */
  refused?: { clusters: ClusterFailure[]; until: number };
}

const MAX_QUEUED = { commands: 100, notices: 20, refusals: 100 };
const WAIT = {
  idle: 5 * 60_000,
  /** A worker's view of the fleet may be a moment behind the starter's, so each wake-up is followed by a second look. */
  secondLook: 2000,
  afterRefusal: 15_000,
  firstBackoff: 500,
  longestBackoff: 30_000,
};

/** `survey` is absent after a fault. `again` asks for a second look soon. */
export function timerFor(
  state: SetState,
  survey: VersionedSetPlan | undefined,
  again: boolean,
): { until: number; summary: string } {
  const now = Date.now();
  if (state.refused && survey) return { until: state.refused.until, summary: 'Try the refused writes again' };
  if (!survey || state.failures > 0) {
    return { until: now + backoff(state.failures, WAIT.firstBackoff, WAIT.longestBackoff), summary: 'Try again' };
  }
  const usual = again
    ? { until: now + WAIT.secondLook, summary: 'Look again' }
    : { until: now + WAIT.idle, summary: 'Wait for a change' };
  return survey.timer && survey.timer.until < usual.until ? survey.timer : usual;
}

export function receive(state: SetState, message: Message): void {
  if (message.type === 'wake' || message.type === 'reconcile') return;
  if (message.type === 'malformed') warn(state, message.why);
  else if (state.commands.length < MAX_QUEUED.commands) state.commands.push(message);
  else warn(state, ignored(message, `${MAX_QUEUED.commands} commands are already waiting`));
}

export function warn(state: SetState, message: string, reason = 'SignalRejected'): void {
  state.notices = [...state.notices, { type: 'Warning' as const, reason, message, at: Date.now() }].slice(
    -MAX_QUEUED.notices,
  );
}

/** Later refusals do not put off the next try of the earlier ones. */
export function noteRefusals(state: SetState, refused: ClusterFailure[]): void {
  if (refused.length === 0) return;
  const { clusters = [], until = Date.now() + WAIT.afterRefusal } = state.refused ?? {};
  state.refused = { clusters: [...clusters, ...refused].slice(0, MAX_QUEUED.refusals), until };
}
