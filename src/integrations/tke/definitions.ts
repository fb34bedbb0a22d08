import { rules } from '../../api/fields.js';
import { groupOf, type KubeObject } from '../../api/object.js';
import { CSI_OPERATOR, LOG_AGENT, type Product } from './products.js';

/** CRDs that stand in for TKEStack's own API servers, with the same fields and validation. */
export function tkeDefinitions(): KubeObject[] {
  return [CSI_OPERATOR, LOG_AGENT].map(definitionOf);
}

function definitionOf(product: Product): KubeObject {
  const { apiVersion, kind, plural } = product.resource;
  const group = groupOf(apiVersion);
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames: [product.shortName] },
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
          schema: { openAPIV3Schema: schemaOf(product) },
        },
      ],
    },
  };
}

const text = (description: string) => ({ type: 'string', description });
const immutable = (field: string) => rules({ rule: 'self == oldSelf', message: `${field} is immutable` });

function schemaOf({ builtin, defaultVersion, extraStatus }: Product): object {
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
