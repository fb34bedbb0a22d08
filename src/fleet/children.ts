// The Addons of a set, and the TargetClusters, as Kubernetes has them.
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
import type { Move } from '../api/set-activities.js';
import type { AddonStatus } from '../api/status.js';
import type { TargetClusterStatus } from '../api/target-cluster.js';
import { isReady, type StoredAddon } from '../kinds/dependencies.js';
import { digestOf } from '../kube/json.js';
import { shorten } from '../kube/naming.js';
import type { Child, Cluster, Rollout, SetRecord, Stamp } from './model.js';

const OWNER_PREFIX = 'AddonSet/';
const STAMP = {
  revision: `${GROUP}/revision`,
  previous: `${GROUP}/previous-revision`,
  /** `rollout/attempt/time` */
  written: `${GROUP}/written`,
};
/** Without credentials a cluster is out of reach, whatever the revision is like. */
const OUT_OF_REACH = [
  'ClusterUnreachable',
  'ClusterNotFound',
  'CredentialsNotFound',
  'InvalidKubeconfig',
  'CredentialCommandFailed',
  INPUTS_UNREADABLE,
];

export function clusterOf({ metadata: { name, labels = {}, generation }, spec, status }: KubeObject): Cluster {
  const ready = (status as Partial<TargetClusterStatus> | undefined)?.conditions?.find(({ type }) => type === 'Ready');
  const down = ready?.status === 'False' && ready.observedGeneration === generation ? ready : undefined;
  return {
    name,
    labels,
    values: isRecord(spec) && isRecord(spec.values) ? spec.values : {},
    outage: down && { reason: down.reason, message: down.message, since: Date.parse(down.lastTransitionTime ?? '') },
  };
}

export function setOf({ metadata }: KubeObject): string | undefined {
  const owner = metadata.annotations?.[SPEC_OWNER_ANNOTATION];
  return owner?.startsWith(OWNER_PREFIX) ? owner.slice(OWNER_PREFIX.length) : undefined;
}

/** With defaults filled in, so that it does not matter whether the server has added them. */
export function specDigestOf(spec: unknown): string {
  return digestOf(addonSpec.safeParse(spec).data);
}

export function childOf(addon: StoredAddon): Child {
  const { metadata, spec, status = {} } = addon;
  const set = setOf(addon);
  const stamp = stampOf(addon);
  const seen = status.observedGeneration === metadata.generation && !metadata.annotations?.[REQUEST_ANNOTATION];
  const {
    reason = '',
    message = '',
    workloads = [],
  } = seen ? status : { reason: 'Pending', message: 'Its workflow has not seen the change yet.' };
  const blind = status.conditions?.find(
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
    orphans: spec?.deletionPolicy === 'Orphan',
    standing: seen ? standingOf(addon) : 'pending',
    // A set's Addon is steered through its set.
    problem: { reason, message: message.replace(` ${RETRY_ADVICE}`, '') },
    ...stabilityOf(status),
    lostAt: Math.max(stamp?.at ?? 0, Date.parse(blind?.lastTransitionTime ?? '') || 0),
    podless: workloads.length > 0 && workloads.every(({ desired }) => desired === 0),
  };
}

function stabilityOf({
  probationUntil,
  probationRestarts,
  conditions,
}: Partial<AddonStatus>): Pick<Child, 'probation' | 'degraded'> {
  return {
    probation: probationUntil === undefined ? undefined : { restarted: probationRestarts !== undefined },
    degraded: conditions?.find(({ type, status }) => type === 'Degraded' && status === 'True')?.message,
  };
}

function standingOf(addon: StoredAddon): Child['standing'] {
  const { phase, reason = '' } = addon.status ?? {};
  if (isReady(addon)) return 'ready';
  if (OUT_OF_REACH.includes(reason)) return 'unreachable';
  // Someone who has rolled one cluster back by hand has judged the revision.
  return phase === 'Failed' || phase === 'InvalidConfig' || reason === 'RolledBack' ? 'failed' : 'pending';
}

function stampOf({ metadata: { annotations = {} } }: KubeObject): Stamp | undefined {
  const revision = annotations[STAMP.revision];
  const [rollout = 0, attempt = 0, at = 0] = (annotations[STAMP.written] ?? '')
    .split('/')
    .map((part) => Number(part) || 0);
  return revision === undefined ? undefined : { revision, previous: annotations[STAMP.previous], rollout, attempt, at };
}

type Write = Extract<Move, { revision: string }>;

/** The stamp after a move. A revision that was neither completed nor running well on this cluster is not one to return to. */
export function nextStamp(
  move: Write,
  child: Child | undefined,
  record: SetRecord & { rollout: Rollout },
  now: number,
): Stamp {
  const { number, attempt, base } = record.rollout;
  const stamp = { revision: move.revision, rollout: move.type === 'join' ? 0 : number, attempt, at: now };
  if (move.type !== 'update') return { ...stamp, previous: move.revision };
  const had = child?.stamp;
  if (!had) return { ...stamp, previous: base };
  const runsWell = child.standing === 'ready' && !child.probation?.restarted && child.degraded === undefined;
  const sound = had.revision !== move.revision && (runsWell || record.revisions[had.revision]?.proven);
  return { ...stamp, previous: sound ? had.revision : had.previous };
}

/** The Addon to store. Others' labels, annotations and finalizers stay. */
export function stampedAddon(
  set: { namespace?: string; name: string },
  move: Write,
  { spec, stamp, retry }: { spec: AddonSpec; stamp: Stamp; retry: boolean },
  live: KubeObject | undefined,
): KubeObject {
  const { [STAMP.previous]: replaced, ...annotations } = live?.metadata.annotations ?? {};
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
        [STAMP.revision]: stamp.revision,
        ...(stamp.previous !== undefined && { [STAMP.previous]: stamp.previous }),
        [STAMP.written]: `${stamp.rollout}/${stamp.attempt}/${stamp.at}`,
        ...(retry && { [REQUEST_ANNOTATION]: JSON.stringify({ command: 'retry', id: String(stamp.at) }) }),
      },
    },
    spec,
  };
}
