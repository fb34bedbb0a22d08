// The guest's side of a link, as pure functions: what its Storage asks for, and what it is told.
import { z } from 'zod';
import { stampConditions } from '../../api/conditions.js';
import type { Problem } from '../../api/fault.js';
import { parseSpec } from '../../api/fields.js';
import { LOG_LEVELS } from '../../api/hypershift.js';
import type { KubeObject } from '../../api/object.js';
import type { AddonStatus, Condition } from '../../api/status.js';
import type { ManagementState } from './link.js';
import type { Tracked } from './mirror.js';
import { proxyVariables, type Settings } from './settings.js';

export const STORAGES = {
  apiVersion: 'operator.openshift.io/v1',
  kind: 'Storage',
  plural: 'storages',
  namespaced: false,
};

export interface Generation extends Tracked {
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

export interface Wishes {
  managementState: ManagementState;
  /** Absent while Unmanaged, so that whatever is edited then takes effect only afterwards. */
  settings?: Settings;
}

/** Throws an `invalid` fault that names the field and quotes no value. */
export function wishesOf({ spec }: Storage, owner: string): Wishes {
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
 * There is no Available condition: OpenShift would pass a False one straight on to the guest's ClusterOperator.
 * `misread` is what is wrong with the Storage itself.
 */
export function guestConditions(
  prefix: string,
  status: Partial<AddonStatus>,
  guest: { managementState?: ManagementState; misread?: Problem },
): Condition[] {
  const holding = (wanted: string) => status.conditions?.find((one) => one.type === wanted && one.status === 'True');
  const unmanaged = guest.managementState === 'Unmanaged';
  const moving = unmanaged ? undefined : holding('Progressing');
  const refused = moving && status.retryCount ? moving : undefined;
  const trouble = guest.misread ?? holding('Stalled') ?? holding('Degraded') ?? refused;
  const condition = (type: string, reason: string, cause: Problem | undefined): Condition => ({
    type,
    status: cause ? 'True' : 'False',
    reason,
    message: cause?.message ?? '',
  });
  const [progressing, degraded] = conditionTypes(prefix);
  return [
    condition(progressing, moving ? 'Deploying' : unmanaged ? 'Unmanaged' : 'AsExpected', moving),
    condition(degraded, trouble ? 'SyncError' : 'AsExpected', trouble),
  ];
}

/** Sets the `wanted` entries and drops the rest of those that are `ours`. All others keep their content and place. */
export function withEntries(
  stored: StorageStatus,
  change: { ours: { prefix: string; tracked: Tracked[] }; wanted: Required<StorageStatus> },
  now: Date,
): Required<StorageStatus> {
  const { ours, wanted } = change;
  const conditions = stampConditions(wanted.conditions, stored.conditions, now);
  return {
    conditions: merge(stored.conditions, conditions, conditionTypes(ours.prefix), ({ type }) => type),
    generations: merge(stored.generations, wanted.generations, ours.tracked.map(trackedId), trackedId),
  };
}

export function trackedId({ group, resource, namespace, name }: Tracked): string {
  return [group, resource, namespace, name].join('/');
}

function merge<T>(stored: T[] = [], wanted: T[], ours: string[], idOf: (entry: T) => string): T[] {
  const entries = new Map(stored.map((entry) => [idOf(entry), entry]));
  for (const id of ours) if (!wanted.some((entry) => idOf(entry) === id)) entries.delete(id);
  for (const entry of wanted) entries.set(idOf(entry), entry);
  return [...entries.values()];
}
