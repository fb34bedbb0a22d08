// Converts between Kubernetes objects and the planner's types: it summarizes Addons and TargetClusters, and builds the
// Addon to write for a member.
import { INPUTS_UNREADABLE } from '../api/activities.js';
import { ADDONS, addonSpec, type AddonSpec } from '../api/addon.js';
import { RETRY_ADVICE } from '../api/fault.js';
import {
  CLUSTER_LABEL,
  GROUP,
  REQUEST_ANNOTATION,
  SET_LABEL,
  SPEC_OWNER_ANNOTATION,
  WAVE_LABEL,
} from '../api/names.js';
import { isRecord, type KubeObject } from '../api/object.js';
import { STALLED_PHASES } from '../api/phases.js';
import type { Move } from '../api/set-activities.js';
import type { AddonStatus } from '../api/status.js';
import type { TargetClusterStatus } from '../api/target-cluster.js';
import { isReady, type StoredAddon } from '../kinds/index.js';
import { digestOf } from '../kube/json.js';
import { shorten } from '../kube/naming.js';
import type { AddonSummary, Cluster, Rollout, SetRecord, Stamp } from './model.js';

const OWNER_PREFIX = 'AddonSet/';
/** The annotations that hold a member's `Stamp`. */
const STAMP_ANNOTATIONS = {
  revision: `${GROUP}/revision`,
  previous: `${GROUP}/previous-revision`,
  /** Its value is `ROLLOUT/ATTEMPT/TIME`. */
  written: `${GROUP}/written`,
};
/** The reasons that make a member unreachable, not failed. Missing or bad credentials are no fault of the revision. */
const UNREACHABLE_REASONS = [
  'ClusterUnreachable',
  'ClusterNotFound',
  'CredentialsNotFound',
  'InvalidKubeconfig',
  'CredentialCommandFailed',
  INPUTS_UNREADABLE,
];

export function summarizeCluster({ metadata: { name, labels = {}, generation }, spec, status }: KubeObject): Cluster {
  const ready = (status as Partial<TargetClusterStatus> | undefined)?.conditions?.find(({ type }) => type === 'Ready');
  const down = ready?.status === 'False' && ready.observedGeneration === generation ? ready : undefined;
  return {
    name,
    labels,
    values: isRecord(spec) && isRecord(spec.values) ? spec.values : {},
    outage: down && { reason: down.reason, message: down.message, since: Date.parse(down.lastTransitionTime ?? '') },
  };
}

/** The name of the set that owns the Addon, if any. */
export function owningSetOf({ metadata }: KubeObject): string | undefined {
  const owner = metadata.annotations?.[SPEC_OWNER_ANNOTATION];
  return owner?.startsWith(OWNER_PREFIX) ? owner.slice(OWNER_PREFIX.length) : undefined;
}

/** The digest of an Addon's spec with defaults filled in, so it is the same before and after the server adds them. */
export function specDigestOf(spec: unknown): string {
  return digestOf(addonSpec.safeParse(spec).data);
}

export function summarizeAddon(addon: StoredAddon): AddonSummary {
  const { metadata, spec, status = {} } = addon;
  const set = owningSetOf(addon);
  const stamp = stampOf(addon);
  const isObserved = status.observedGeneration === metadata.generation && !metadata.annotations?.[REQUEST_ANNOTATION];
  const {
    reason = '',
    message = '',
    workloads = [],
  } = isObserved ? status : { reason: 'Pending', message: 'Its workflow has not seen the change yet.' };
  const availabilityUnknown = status.conditions?.find(
    (condition) => condition.type === 'Available' && condition.status === 'Unknown',
  );
  return {
    name: metadata.name,
    set,
    cluster: spec?.cluster,
    wave: metadata.labels?.[WAVE_LABEL],
    stamp,
    specDigest: set === undefined ? '' : specDigestOf(spec),
    deleting: metadata.deletionTimestamp !== undefined,
    orphansOnDelete: spec?.deletionPolicy === 'Orphan',
    standing: isObserved ? standingOf(addon) : 'pending',
    lacksInputs: lacksInputs(status),
    // The advice to retry the Addon is removed, because users should retry a member through its set.
    problem: { reason, message: message.replace(` ${RETRY_ADVICE}`, '') },
    ...stabilityOf(status),
    unreachableSince: Math.max(stamp?.at ?? 0, Date.parse(availabilityUnknown?.lastTransitionTime ?? '') || 0),
    wantsNoPods: workloads.length > 0 && workloads.every(({ desired }) => desired === 0),
  };
}

function lacksInputs({ phase, reason = '' }: Partial<AddonStatus>): boolean {
  return !phase || phase === 'InvalidConfig' || reason.endsWith('NotFound') || reason === 'RestoreIncomplete';
}

function stabilityOf({
  probationUntil,
  probationRestarts,
  conditions,
}: Partial<AddonStatus>): Pick<AddonSummary, 'probation' | 'degraded'> {
  return {
    probation: probationUntil === undefined ? undefined : { restarted: probationRestarts !== undefined },
    degraded: conditions?.find(({ type, status }) => type === 'Degraded' && status === 'True')?.message,
  };
}

function standingOf(addon: StoredAddon): AddonSummary['standing'] {
  const { phase, reason = '' } = addon.status ?? {};
  if (isReady(addon)) return 'ready';
  if (UNREACHABLE_REASONS.includes(reason)) return 'unreachable';
  // A member that a user has rolled back by hand counts as failed, because that user has rejected the revision.
  return STALLED_PHASES.includes(phase ?? '') || reason === 'RolledBack' ? 'failed' : 'pending';
}

function stampOf({ metadata: { annotations = {} } }: KubeObject): Stamp | undefined {
  const revision = annotations[STAMP_ANNOTATIONS.revision];
  const [rollout = 0, attempt = 0, at = 0] = (annotations[STAMP_ANNOTATIONS.written] ?? '')
    .split('/')
    .map((part) => Number(part) || 0);
  return revision === undefined
    ? undefined
    : { revision, previous: annotations[STAMP_ANNOTATIONS.previous], rollout, attempt, at };
}

type RevisionMove = Extract<Move, { revision: string }>;

/**
 * Returns the stamp that a move writes. On an update, the member's present revision becomes the one to roll back to
 * only if it has completed a rollout or runs well on this cluster. Otherwise the member keeps its older one.
 */
export function nextStamp(
  move: RevisionMove,
  member: AddonSummary | undefined,
  record: SetRecord & { rollout: Rollout },
  now: number,
): Stamp {
  const { number, attempt, base } = record.rollout;
  const stamp = { revision: move.revision, rollout: move.type === 'join' ? 0 : number, attempt, at: now };
  if (move.type !== 'update') return { ...stamp, previous: move.revision };
  const oldStamp = member?.stamp;
  if (!oldStamp) return { ...stamp, previous: base };
  const runsWell = member.standing === 'ready' && !member.probation?.restarted && member.degraded === undefined;
  const canReturnTo = oldStamp.revision !== move.revision && (runsWell || record.revisions[oldStamp.revision]?.proven);
  return { ...stamp, previous: canReturnTo ? oldStamp.revision : oldStamp.previous };
}

/** Builds the Addon to write for a move. It keeps the labels, annotations and finalizers that others have added. */
export function stampedAddon(
  set: { namespace?: string; name: string },
  move: RevisionMove,
  { spec, stamp, retry }: { spec: AddonSpec; stamp: Stamp; retry: boolean },
  live: KubeObject | undefined,
): KubeObject {
  const { [STAMP_ANNOTATIONS.previous]: replaced, ...annotations } = live?.metadata.annotations ?? {};
  const labels = {
    [SET_LABEL]: shorten(set.name, 63),
    [CLUSTER_LABEL]: shorten(move.cluster, 63),
    [WAVE_LABEL]: move.wave,
  };
  return {
    apiVersion: ADDONS.apiVersion,
    kind: ADDONS.kind,
    metadata: {
      ...live?.metadata,
      name: move.addon,
      namespace: set.namespace,
      labels: { ...live?.metadata.labels, ...labels },
      annotations: {
        ...annotations,
        [SPEC_OWNER_ANNOTATION]: OWNER_PREFIX + set.name,
        [STAMP_ANNOTATIONS.revision]: stamp.revision,
        ...(stamp.previous !== undefined && { [STAMP_ANNOTATIONS.previous]: stamp.previous }),
        [STAMP_ANNOTATIONS.written]: `${stamp.rollout}/${stamp.attempt}/${stamp.at}`,
        ...(retry && { [REQUEST_ANNOTATION]: JSON.stringify({ command: 'retry', id: String(stamp.at) }) }),
      },
    },
    spec,
  };
}
