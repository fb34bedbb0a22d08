// Describes TKEStack's two addon kinds, and builds CRDs for them.
import { rules } from '../../api/fields.js';
import { groupOf, type KubeObject } from '../../api/object.js';
import type { Resource } from '../../kube/paths.js';

export const PLATFORM_API = 'platform.tkestack.io/v1';

/** One of TKEStack's addon kinds. */
export interface KindDefinition {
  resource: Resource;
  shortName: string;
  /** The `source.builtin` that it installs. */
  builtin: string;
  values: Record<string, unknown>;
  /** The version for a resource that names none. */
  defaultVersion: string;
  /** The status fields that only this kind has, with their descriptions. */
  extraStatus: Record<string, string>;
}

export const CSI_OPERATOR: KindDefinition = {
  resource: { apiVersion: PLATFORM_API, kind: 'CSIOperator', plural: 'csioperators', namespaced: false },
  shortName: 'co',
  builtin: 'csi-operator',
  values: { storageConfig: true },
  defaultVersion: 'v1.0.2',
  extraStatus: { storageVendorVersion: 'A digest of the storage settings that run.' },
};

export const LOG_AGENT: KindDefinition = {
  resource: { apiVersion: 'logagent.tkestack.io/v1', kind: 'LogAgent', plural: 'logagents', namespaced: false },
  shortName: 'loga',
  builtin: 'logagent',
  values: {},
  defaultVersion: 'v1.0.0',
  extraStatus: {},
};

/** The namespace into which both kinds install. */
export const SYSTEM_NAMESPACE = 'kube-system';

/** CRDs that stand in for TKEStack's own API servers, with the same fields and validation. */
export function tkeDefinitions(): KubeObject[] {
  return [CSI_OPERATOR, LOG_AGENT].map(crdOf);
}

function crdOf(definition: KindDefinition): KubeObject {
  const { apiVersion, kind, plural } = definition.resource;
  const group = groupOf(apiVersion);
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Cluster',
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames: [definition.shortName],
      },
      versions: [
        {
          name: 'v1',
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            { name: 'Cluster', type: 'string', jsonPath: '.spec.clusterName' },
            { name: 'Wanted', type: 'string', jsonPath: '.spec.version' },
            { name: 'Version', type: 'string', jsonPath: '.status.version' },
            { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
            { name: 'Reason', type: 'string', jsonPath: '.status.reason', priority: 1 },
            { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          ],
          schema: { openAPIV3Schema: schemaOf(definition) },
        },
      ],
    },
  };
}

const text = (description: string) => ({ type: 'string', description });
const immutable = (field: string) => rules({ rule: 'self == oldSelf', message: `${field} is immutable` });

function schemaOf({ builtin, defaultVersion, extraStatus }: KindDefinition): object {
  return {
    type: 'object',
    description: `TKEStack's ${builtin} addon on one cluster.`,
    required: ['spec'],
    ...rules({
      rule: "self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')",
      message: 'metadata.name must be a DNS label',
    }),
    properties: {
      spec: {
        type: 'object',
        description: 'What is wanted.',
        required: ['clusterName'],
        properties: {
          tenantID: { ...text('The TKEStack tenant. Fitout does not use it.'), default: '', ...immutable('tenantID') },
          clusterName: {
            ...text("A TKEStack Cluster or, where those are not served, a TargetCluster in the operator's namespace."),
            minLength: 1,
            ...immutable('clusterName'),
          },
          version: { ...text('The version to run.'), default: defaultVersion },
        },
      },
      status: {
        type: 'object',
        description: 'What was last seen.',
        default: { phase: 'Initializing', retryCount: 0 },
        properties: {
          version: text('The version that last passed its health check.'),
          ...Object.fromEntries(Object.entries(extraStatus).map(([field, meaning]) => [field, text(meaning)])),
          phase: text('Initializing, Reinitializing, Checking, Running, Upgrading or Failed.'),
          reason: text('What is wrong, if anything is.'),
          retryCount: { type: 'integer', format: 'int32', description: 'The retries of the current change.' },
          lastReInitializingTimestamp: {
            ...text('When a change was last refused.'),
            format: 'date-time',
            nullable: true,
          },
        },
      },
    },
  };
}
