import type { Problem } from '../api/fault.js';
import { workflowIdOf, type AddonRef } from '../api/names.js';
import { isOnProbation, revisionOf, runningRevision, type Progress, type Revision } from '../api/progress.js';
import type { AddonStatus, Condition, Phase } from '../api/status.js';
import { explain, troubleOf } from './explanation.js';
import { isFight } from './health-loop.js';
import { heldRevision, phaseOf, standingFailure } from './phase.js';
import type { LoadedState } from './state.js';
import { probationEnd } from './verdict.js';

const MOVING: Phase[] = ['Pending', 'Initializing', 'Reinitializing', 'Upgrading', 'RollingBack', 'Terminating'];
const AS_EXPECTED = { reason: 'AsExpected', message: '' };

/** The report on a state. It does not depend on the clock, so the same state never causes a second write. */
export function statusOf(ref: AddonRef, state: LoadedState): AddonStatus {
  const { facts, retries } = state;
  const { ledger } = facts;
  const phase = phaseOf(state);
  const explanation = explain(state, phase);
  const refusals = standingFailure(facts)?.refusals;
  const revision = runningRevision(ledger);
  return {
    phase,
    ...explanation,
    observedGeneration: facts.generation,
    version: revisionOf(ledger, revision)?.version,
    revision,
    probationUntil: probationEnd(state),
    probationRestarts: (isOnProbation(ledger) && state.health?.stability?.restarts) || undefined,
    specHash: facts.digest,
    retryCount: retries?.refusals ?? refusals?.count ?? 0,
    lastReInitializingTimestamp: retries ? new Date(retries.at).toISOString() : refusals?.lastAt,
    workflowId: workflowIdOf(ref),
    conditions: conditionsOf(state, phase, explanation),
    workloads: state.health?.workloads ?? [],
    history: ledger.revisions.map(({ probationCutShort, ...stored }) => ({
      ...stored,
      outcome: outcomeOf(stored, ledger),
    })),
    kept: ledger.kept.length > 0 ? ledger.kept : undefined,
  };
}

function outcomeOf({ revision, healthyAt, failedAt }: Revision, { current }: Progress): string {
  if (current?.revision === revision && (current.verdict !== 'Pending' || !failedAt)) return current.verdict;
  if (healthyAt) return 'Healthy';
  return failedAt ? 'Failed' : 'Superseded';
}

function conditionsOf(state: LoadedState, phase: Phase, explanation: Problem): Condition[] {
  const { facts } = state;
  const condition = (type: string, holds: boolean | undefined, { reason, message }: Problem): Condition => ({
    type,
    status: holds === undefined ? 'Unknown' : holds ? 'True' : 'False',
    reason,
    message,
    observedGeneration: facts.generation,
  });

  const blind = state.stalls.check && troubleOf(state, phase)?.problem;
  const running = phase === 'Running';
  const ready = running && heldRevision(facts) === undefined;
  const stalled = phase === 'Failed' || phase === 'InvalidConfig';
  const moving = MOVING.includes(phase) || (phase === 'Checking' && facts.ledger.current?.verdict === 'Pending');
  const degraded = degradation(state, phase === 'Failed' && !blind ? explanation : undefined);
  const drift = driftOf(state);
  return [
    condition('Ready', ready && blind ? undefined : ready, explanation),
    condition('Available', ...availability(state, blind)),
    condition('Progressing', moving && !facts.suspend, moving ? explanation : AS_EXPECTED),
    condition('Degraded', degraded !== undefined, degraded ?? AS_EXPECTED),
    condition('Upgradeable', running, running ? AS_EXPECTED : explanation),
    ...(stalled ? [condition('Stalled', true, explanation)] : []),
    ...(drift ? [condition('Drifted', true, drift)] : []),
  ];
}

/** A failure counts as Degraded at once, unless what runs is healthy, as after a rollback. */
function degradation({ health, facts }: LoadedState, failure: Problem | undefined): Problem | undefined {
  const runsWell = health?.healthy && facts.ledger.current?.verdict !== 'Failed';
  return health?.degraded ?? (runsWell ? undefined : failure);
}

function availability({ health, facts }: LoadedState, blind: Problem | undefined): [boolean | undefined, Problem] {
  if (facts.ledger.lastHealthy === undefined && !facts.ledger.current?.applied) {
    return [false, { reason: 'NotInstalled', message: 'No revision has been applied in full.' }];
  }
  if (blind || !health) return [undefined, blind ?? { reason: 'NotChecked', message: 'Health is not known yet.' }];
  return [health.available, health.available ? AS_EXPECTED : health];
}

function driftOf({ drift, fights }: LoadedState): Problem | undefined {
  const contested = fights.filter(isFight).map(({ object }) => object);
  if (drift.length === 0 && contested.length === 0) return undefined;
  const listed = drift.slice(0, 5).map(({ object, detail }) => `${object}: ${detail}.`);
  if (drift.length > listed.length) listed.push(`And ${drift.length - listed.length} more.`);
  if (drift.some(({ action }) => action === 'Refused')) return { reason: 'RepairRefused', message: listed.join(' ') };
  if (contested.length === 0) return { reason: 'DriftDetected', message: listed.join(' ') };
  const advice = `Something keeps changing ${contested.slice(0, 5).join(', ')}, so repairs back off. Stop it, or add a rule to drift.ignore.`;
  return { reason: 'DriftFight', message: [advice, ...listed].join(' ') };
}
