import { z } from 'zod';
import { addonSpec, type AddonSpec } from '../../api/addon.js';
import { Fault } from '../../api/fault.js';
import { duration, objectName, optionalDuration, parseFields } from '../../api/fields.js';
import { DEFAULT_PROBATION } from '../../api/health.js';
import { GROUP } from '../../api/names.js';
import { describe, refOf, type KubeObject } from '../../api/object.js';
import { MAX_VERSION_LENGTH } from '../../api/signals.js';
import { SYSTEM_NAMESPACE, type KindDefinition } from './definitions.js';

// TKEStack's API servers drop unknown fields, so settings that its kinds lack are given as annotations.
export const SUSPEND = `${GROUP}/suspend`;
export const DELETION_POLICY = `${GROUP}/deletion-policy`;
const MAX_RETRIES = `${GROUP}/max-retries`;
const RETRY_INTERVAL = `${GROUP}/retry-interval`;
const HEALTH_TIMEOUT = `${GROUP}/health-timeout`;
const HEALTH_PROBATION = `${GROUP}/health-probation`;
const HEALTH_INTERVAL = `${GROUP}/health-interval`;

/** The defaults are the timings of TKEStack's controllers. */
const annotations = z.object({
  [SUSPEND]: z.enum(['true', 'false']).default('false'),
  [DELETION_POLICY]: z.enum(['Delete', 'Orphan']).default('Delete'),
  [MAX_RETRIES]: z
    .string()
    .regex(/^\d{1,3}$/, 'must be a number from 0 to 999')
    .default('5'),
  [RETRY_INTERVAL]: duration('5m'),
  [HEALTH_TIMEOUT]: duration('5m'),
  [HEALTH_PROBATION]: optionalDuration(DEFAULT_PROBATION, '0s'),
  [HEALTH_INTERVAL]: duration('5m'),
});

const resourceFields = z.object({
  metadata: z.object({ annotations: annotations.prefault({}) }),
  spec: z.object({ clusterName: objectName, version: z.string().max(MAX_VERSION_LENGTH).nullish() }),
});

/** Converts a resource to an Addon's spec. If it is `invalid`, the spec still has `suspend` and `deletionPolicy`. */
export function specOf(definition: KindDefinition, object: KubeObject): { spec: AddonSpec; invalid?: Fault } {
  const given = object.metadata.annotations ?? {};
  const base = {
    version: definition.defaultVersion,
    source: { builtin: definition.builtin },
    suspend: given[SUSPEND] === 'true',
    deletionPolicy: given[DELETION_POLICY] === 'Orphan' ? 'Orphan' : 'Delete',
  };
  try {
    const { metadata, spec } = parseFields(resourceFields, object, describe(refOf(object)), 'InvalidSpec');
    const { [RETRY_INTERVAL]: interval, ...settings } = metadata.annotations;
    return {
      spec: addonSpec.parse({
        ...base,
        cluster: spec.clusterName,
        version: spec.version || definition.defaultVersion,
        targetNamespace: SYSTEM_NAMESPACE,
        values: definition.values,
        adoption: 'Always',
        retry: { maxRetries: Number(settings[MAX_RETRIES]), interval, maxInterval: interval },
        health: {
          timeout: settings[HEALTH_TIMEOUT],
          probation: settings[HEALTH_PROBATION],
          interval: settings[HEALTH_INTERVAL],
        },
        // TKEStack's binding to cluster-admin must be recreated, because roleRef is immutable. The workloads keep their
        // selectors, so they are updated in place.
        upgrade: { recreate: true },
        drift: { ignore: [{ group: 'apps', paths: ['/spec/template/spec/containers/*/resources'] }] },
      }),
    };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return { spec: addonSpec.parse(base), invalid: error };
  }
}
