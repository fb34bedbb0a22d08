import { z } from 'zod';
import { invalid } from '../../api/fault.js';
import { parseSpec } from '../../api/fields.js';
import { describe, refOf } from '../../api/object.js';
import type { Reader } from '../../kube/reader.js';

const HOSTED_CONTROL_PLANES = {
  apiVersion: 'hypershift.openshift.io/v1beta1',
  kind: 'HostedControlPlane',
  plural: 'hostedcontrolplanes',
  namespaced: true,
};

// The HostedControlPlane CRD accepts any strings as labels and tolerations. They are validated here, because the API
// server's error for the pod would blame the addon's manifest.
const WORD = '[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?';
const KEY = `([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${WORD}`;
const labelValue = z.string().regex(new RegExp(`^(${WORD})?$`), 'must be a label value');
const labels = z.record(z.string().regex(new RegExp(`^${KEY}$`)), labelValue, {
  error: ({ code }) => (code === 'invalid_key' ? 'must be a label key' : 'must be a map of strings'),
});

const toleration = z.object({
  key: z
    .string()
    .regex(new RegExp(`^(${KEY})?$`), 'must be a label key')
    .optional(),
  operator: z.enum(['', 'Exists', 'Equal', 'Lt', 'Gt']).optional(),
  value: labelValue.optional(),
  effect: z.enum(['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
  tolerationSeconds: z.union([z.number(), z.bigint()]).optional(),
});

const placement = z.object({
  nodeSelector: labels.optional(),
  tolerations: z.array(toleration).default([]),
  labels: labels.default({}),
});

/** The scheduling settings and labels that a HostedControlPlane requires of every pod in its namespace. */
export type Placement = z.output<typeof placement>;

/** Throws an `invalid` fault unless the namespace holds exactly one HostedControlPlane, and that is well formed. */
export async function readPlacement(reader: Reader, namespace: string): Promise<Placement> {
  const field = 'spec.hypershift.controlPlaneNamespace';
  const found = await reader.list(HOSTED_CONTROL_PLANES, namespace);
  if (!found) {
    const cause = `the management cluster does not serve HostedControlPlane in ${HOSTED_CONTROL_PLANES.apiVersion}`;
    throw invalid('ControlPlaneNotFound', `${field}: ${cause}. Install HyperShift.`);
  }
  const [only, ...others] = found;
  if (!only) throw invalid('ControlPlaneNotFound', `${field}: Namespace ${namespace} holds no HostedControlPlane.`);
  if (others.length > 0) {
    const names = found.slice(0, 5).map(({ metadata }) => metadata.name);
    const cause = `Namespace ${namespace} holds ${found.length} HostedControlPlanes (${names.join(', ')})`;
    throw invalid('ControlPlaneAmbiguous', `${field}: ${cause}, and must hold exactly one.`);
  }
  return parseSpec(placement, only.spec, describe(refOf(only)));
}
