// Pure functions on a guest's Storage object: parsing its spec, and computing the status entries to write to it.
import { z } from 'zod';
import { stampConditions } from '../../api/conditions.js';
import type { Problem } from '../../api/fault.js';
import { parseSpec } from '../../api/fields.js';
import { LOG_LEVELS } from '../../api/hypershift.js';
import type { KubeObject } from '../../api/object.js';
import type { AddonStatus, Condition } from '../../api/status.js';
import type { ManagementState } from './link.js';
import { proxyVariables, type Settings, type GenerationKey } from './mirror.js';

export const STORAGES = {
  apiVersion: 'operator.openshift.io/v1',
  kind: 'Storage',
  plural: 'storages',
  namespaced: false,
};

export interface Generation extends GenerationKey {
  lastGeneration?: number;
}

export interface StorageStatus {
  conditions?: Condition[];
  generations?: Generation[];
}

export interface Storage extends KubeObject {
  status?: StorageStatus;
}

const stateSpec = z.object({ managementState: z.enum(['Managed', 'Force', 'Unmanaged', 'Removed']).optional() });

const settingsSpec = z.object({
  logLevel: z.enum(LOG_LEVELS).catch('Normal'),
  observedConfig: z.object({ targetconfig: z.object({ proxy: proxyVariables.nullish() }).nullish() }).nullish(),
});

export interface GuestRequest {
  managementState: ManagementState;
  /** Absent while Unmanaged, so that edits made in that state take effect only when it ends. */
  settings?: Settings;
}

/** Parses a Storage's spec. Its `invalid` faults name the field but not the value, which may hold a password. */
export function parseStorage({ spec }: Storage, owner: string): GuestRequest {
  const { managementState } = parseSpec(stateSpec, spec, owner);
  if (managementState === 'Unmanaged') return { managementState };
  if (managementState === 'Removed') {
    return { managementState, settings: { removed: true, logLevel: 'Normal', proxy: {} } };
  }
  const { logLevel, observedConfig } = parseSpec(settingsSpec, spec, owner);
  const proxy = observedConfig?.targetconfig?.proxy ?? {};
  return { managementState: 'Managed', settings: { removed: false, logLevel, proxy } };
}

function conditionTypes(prefix: string): [progressing: string, degraded: string] {
  return [`${prefix}Progressing`, `${prefix}CSIDriverOperatorDeploymentDegraded`];
}

/**
 * Derives the guest's conditions from the Addon's status. There is no Available condition, because OpenShift would pass
 * a False one straight on to the guest's ClusterOperator. `storageProblem` is set if the Storage itself is malformed.
 */
export function guestConditions(
  prefix: string,
  status: Partial<AddonStatus>,
  guest: { managementState?: ManagementState; storageProblem?: Problem },
): Condition[] {
  const ifTrue = (wanted: string) => status.conditions?.find((one) => one.type === wanted && one.status === 'True');
  const unmanaged = guest.managementState === 'Unmanaged';
  const rollout = unmanaged ? undefined : ifTrue('Progressing');
  const refused = rollout && status.retryCount ? rollout : undefined;
  const problem = guest.storageProblem ?? ifTrue('Stalled') ?? ifTrue('Degraded') ?? refused;
  const condition = (type: string, reason: string, cause: Problem | undefined): Condition => ({
    type,
    status: cause ? 'True' : 'False',
    reason,
    message: cause?.message ?? '',
  });
  const [progressing, degraded] = conditionTypes(prefix);
  return [
    condition(progressing, rollout ? 'Deploying' : unmanaged ? 'Unmanaged' : 'AsExpected', rollout),
    condition(degraded, problem ? 'SyncError' : 'AsExpected', problem),
  ];
}

/** Sets the `wanted` entries, and removes any others that are `ours`. Other controllers' entries stay as they are. */
export function withEntries(
  stored: StorageStatus,
  change: { ours: { prefix: string; tracked: GenerationKey[] }; wanted: Required<StorageStatus> },
  now: Date,
): Required<StorageStatus> {
  const { ours, wanted } = change;
  const conditions = stampConditions(wanted.conditions, stored.conditions, now);
  return {
    conditions: merge(stored.conditions, conditions, conditionTypes(ours.prefix), ({ type }) => type),
    generations: merge(stored.generations, wanted.generations, ours.tracked.map(generationId), generationId),
  };
}

export function generationId({ group, resource, namespace, name }: GenerationKey): string {
  return [group, resource, namespace, name].join('/');
}

function merge<T>(stored: T[] = [], wanted: T[], ours: string[], idOf: (entry: T) => string): T[] {
  const entries = new Map(stored.map((entry) => [idOf(entry), entry]));
  for (const id of ours) if (!wanted.some((entry) => idOf(entry) === id)) entries.delete(id);
  for (const entry of wanted) entries.set(idOf(entry), entry);
  return [...entries.values()];
}
