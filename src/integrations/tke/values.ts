import { parse } from 'yaml';
import { z } from 'zod';
import { invalid } from '../../api/fault.js';
import { parseFields } from '../../api/fields.js';
import { describe } from '../../api/object.js';
import { CONFIG_MAPS } from '../../kube/paths.js';
import type { DataObject } from '../../kube/reader.js';
import type { BuiltinRequest, InputsContext } from '../../render/index.js';

/** The ConfigMap of default values, in the operator's namespace. Its keys are `<addon>` and `<addon>.<cluster>`. */
const DEFAULTS = 'fitout-builtins';

/** The operator's namespace and its `--tke-registry` flag. */
export interface OperatorSettings {
  namespace: string;
  registry: string;
}

export const registry = z
  .string()
  .regex(/^([\w.-]+(:\d+)?(\/[\w.-]+)*)?$/, 'must be DOMAIN/NAMESPACE, with no scheme and no final slash');
export const image = z.string().regex(/^\w[\w./-]*[:@][\w.:@-]+$/, 'must be NAME:TAG, without the registry');
export const hostPath = z.string().regex(/^(\/(?!\.\.?(\/|$))[\w.@-]+)+$/, 'must be an absolute path');

const quantities = z.record(z.string(), z.union([z.string(), z.number()]));
export const resources = z.strictObject({ requests: quantities.optional(), limits: quantities.optional() });

const strings = z.array(z.string());
const policyRule = z.strictObject({
  apiGroups: strings.optional(),
  resources: strings.optional(),
  resourceNames: strings.optional(),
  nonResourceURLs: strings.optional(),
  verbs: strings.min(1),
});
export type PolicyRule = z.output<typeof policyRule>;

/** The values that both addons take. */
export const commonValues = {
  registry: registry.optional(),
  extraRules: z.array(policyRule).optional(),
  extraTolerations: z.array(z.record(z.string(), z.union([z.string(), z.int()]))).optional(),
};

interface Layer<Images> {
  registry?: string;
  extraRules?: PolicyRule[];
  extraTolerations?: object[];
  versions?: Record<string, Images>;
}

/** A built-in addon's schema of values, and the container images of each version that comes with Fitout. */
export interface BuiltinDefinition<Values, Images> {
  name: string;
  /** Every field must be optional, because each layer of values is validated separately. */
  schema: z.ZodType<Values & Layer<Images>>;
  versions: Record<string, Images>;
}

export interface Settings<Values, Images> {
  values: Values;
  registry: string;
  /** Image references, with the registry. */
  images: Images;
  extraRules: PolicyRule[];
  extraTolerations: object[];
}

/**
 * Merges three layers of values, each overriding the one before: the defaults for all clusters, those for this cluster,
 * and the spec's. `versions`, `extraRules` and `extraTolerations` accumulate instead.
 */
export async function settingsFor<Values extends object, Images extends Record<string, string>>(
  builtin: BuiltinDefinition<Values, Images>,
  operator: OperatorSettings,
  request: BuiltinRequest,
  context: InputsContext,
): Promise<Settings<Values, Images>> {
  const { name, schema } = builtin;
  const defaultsKey = { namespace: operator.namespace, name: DEFAULTS };
  const defaults = describe({ kind: 'ConfigMap', ...defaultsKey });
  const data = (await context.reader.get<DataObject>(CONFIG_MAPS, defaultsKey))?.data ?? {};
  // Per-cluster defaults do not apply to tenants, whose TargetCluster may share a name with one of the administrator's.
  const keys = context.trusted && context.cluster ? [name, `${name}.${context.cluster.name}`] : [name];
  const own = parseFields(schema, request.values, 'spec.values', 'InvalidValues');
  const layers = [...keys.map((key) => readLayer(schema, data[key] ?? '', `${defaults} key ${key}`)), own];

  const versions = new Map([builtin, ...layers].flatMap((layer) => Object.entries(layer.versions ?? {})));
  // TKEStack's API server defaults a LogAgent to 1.0.0, which its own table calls v1.0.0.
  const chosen = versions.get(request.version) ?? versions.get(`v${request.version}`);
  if (!chosen) {
    const advice = `Choose from ${[...versions.keys()].join(', ')}, or add it to ${defaults}`;
    throw invalid(
      'UnknownVersion',
      `spec.version: ${name} has no version ${JSON.stringify(request.version)}. ${advice}.`,
    );
  }

  const values = layers.reduce((below, layer) => ({ ...below, ...layer }));
  const prefix = values.registry ?? operator.registry;
  const images = Object.entries(chosen).map(([container, short]) => [container, prefix ? `${prefix}/${short}` : short]);
  return {
    values,
    registry: prefix,
    images: Object.fromEntries(images) as Images,
    extraRules: layers.flatMap(({ extraRules = [] }) => extraRules),
    extraTolerations: layers.flatMap(({ extraTolerations = [] }) => extraTolerations),
  };
}

function readLayer<T>(schema: z.ZodType<T>, text: string, owner: string): T {
  let document: unknown;
  try {
    document = parse(text, { logLevel: 'error' });
  } catch {
    throw invalid('InvalidValues', `${owner} is not valid YAML.`);
  }
  return parseFields(schema, document ?? {}, owner, 'InvalidValues');
}
