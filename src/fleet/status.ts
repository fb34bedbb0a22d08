// Builds a set's status, and the phrases that its messages share.
import { LAST_WAVE, type AddonSetStatus, type ClusterFailure, type SetPhase } from '../api/addon-set.js';
import type { Problem } from '../api/fault.js';
import type { Condition } from '../api/status.js';
import type { NextAction, PlanInput, RolloutTarget, SetMetadata } from './model.js';
import { wavesOf } from './selection.js';

/** The most clusters that `status.failures` lists. */
const MAX_FAILURES = 20;

export function statusOf(
  { spec, record, refused }: PlanInput,
  { generation: observedGeneration, workflowId }: SetMetadata,
  action: NextAction,
  targets: RolloutTarget[],
): AddonSetStatus {
  const { phase, reason, message, wave } = action;
  const { rollout } = record;
  const inState = (all: RolloutTarget[], state: RolloutTarget['state']) =>
    all.filter((target) => target.state === state);
  const waves = wavesOf(spec).map(({ name }) => {
    const all = targets.filter((target) => target.wave.name === name);
    const [updated = 0, failed = 0, unreachable = 0] = (['updated', 'failed', 'unreachable'] as const).map(
      (state) => inState(all, state).length,
    );
    return { name, total: all.length, updated, failed, unreachable, pinned: all.filter(({ pinned }) => pinned).length };
  });
  // The clusters whose failure stopped the rollout stay listed after they have been rolled back.
  const failures = [
    ...(rollout?.stop?.failures ?? []),
    ...refused,
    ...failuresOf([...inState(targets, 'failed'), ...inState(targets, 'unreachable')]),
  ];
  return {
    phase,
    reason,
    message,
    observedGeneration,
    revision: rollout?.revision,
    version: record.revisions[(rollout?.state === 'Complete' ? rollout.revision : rollout?.base) ?? '']?.version,
    wave,
    workflowId,
    waves: waves.filter(({ name, total }) => total > 0 || name !== LAST_WAVE),
    failures: failures
      .filter(({ cluster }, index) => failures.findIndex((other) => other.cluster === cluster) === index)
      .slice(0, MAX_FAILURES),
    conditions: conditionsOf(action, observedGeneration),
  };
}

/** The status of a set that cannot be planned, because its spec or its record cannot be read, or is being restored. */
export function unplannableStatus(
  { generation, workflowId }: SetMetadata,
  { reason, message }: Problem,
  phase: SetPhase = 'Halted',
): AddonSetStatus {
  const summary = { phase, reason, message };
  const conditions = conditionsOf(summary, generation);
  return { ...summary, observedGeneration: generation, workflowId, waves: [], failures: [], conditions };
}

function conditionsOf({ phase, reason, message }: Omit<NextAction, 'moves'>, observedGeneration: number): Condition[] {
  const condition = (type: string, isTrue: boolean): Condition => ({
    type,
    status: isTrue ? 'True' : 'False',
    reason,
    message,
    observedGeneration,
  });
  const stalled = phase === 'Halted' || phase === 'RolledBack';
  return [
    condition('Ready', phase === 'Complete' && ['Complete', 'NoClusters'].includes(reason)),
    condition('Progressing', !stalled && phase !== 'Complete' && reason !== 'Suspended'),
    ...(stalled ? [condition('Stalled', true)] : []),
  ];
}

/** The first of these clusters with their problems, shortened to fit in the status and the record. */
export function failuresOf(targets: RolloutTarget[]): ClusterFailure[] {
  return targets.slice(0, MAX_FAILURES).map(({ cluster, problem }) => ({
    cluster: cluster.name,
    reason: problem?.reason ?? 'Failed',
    message: (problem?.message ?? '').slice(0, 600),
  }));
}

/** Names up to five clusters for a message, and counts the rest. */
export function clusterNames(targets: RolloutTarget[]): string {
  return firstOf(targets.map(({ cluster }) => cluster.name));
}

/** Joins up to five names for a message, and counts the rest. */
export function firstOf(names: string[]): string {
  return names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '');
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Tells the user how to go on after a rollout has halted or been rolled back. */
export function retryAdvice({ name, namespace }: PlanInput): string {
  return `Change the template, or run "fitout retry addonset/${name} -n ${namespace}".`;
}
