import { LAST_WAVE, type AddonSetStatus } from '../api/addon-set.js';
import type { Problem } from '../api/fault.js';
import type { Condition } from '../api/status.js';
import type { NextAction } from './decision.js';
import { failuresOf, type Member, type PlanInput } from './members.js';
import { wavesOf } from './selection.js';

/** What is known of a set even if its spec cannot be read. */
export interface Heading {
  generation: number;
  workflowId: string;
  deleting: boolean;
}

export function statusOf(
  { spec, record, refused }: PlanInput,
  { generation: observedGeneration, workflowId }: Heading,
  action: NextAction,
  members: Member[],
): AddonSetStatus {
  const { phase, reason, message, wave } = action;
  const { rollout } = record;
  const inState = (all: Member[], state: Member['state']) => all.filter((member) => member.state === state);
  const waves = wavesOf(spec).map(({ name }) => {
    const all = members.filter((member) => member.wave.name === name);
    const [updated = 0, failed = 0, unreachable = 0] = (['passed', 'failed', 'unreachable'] as const).map(
      (state) => inState(all, state).length,
    );
    return { name, total: all.length, updated, failed, unreachable, pinned: all.filter(({ pinned }) => pinned).length };
  });
  // Those that stopped the rollout stay listed after they have been returned.
  const failures = [
    ...(rollout?.stop?.failures ?? []),
    ...refused,
    ...failuresOf([...inState(members, 'failed'), ...inState(members, 'unreachable')]),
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
      .slice(0, 20),
    conditions: conditionsOf(action, observedGeneration),
  };
}

/** For a spec or a record that cannot be read. */
export function unplannableStatus({ generation, workflowId }: Heading, { reason, message }: Problem): AddonSetStatus {
  const halted = { phase: 'Halted' as const, reason, message };
  const conditions = conditionsOf(halted, generation);
  return { ...halted, observedGeneration: generation, workflowId, waves: [], failures: [], conditions };
}

function conditionsOf({ phase, reason, message }: Omit<NextAction, 'moves'>, observedGeneration: number): Condition[] {
  const condition = (type: string, holds: boolean): Condition => ({
    type,
    status: holds ? 'True' : 'False',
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
