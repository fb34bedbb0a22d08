import type { AddonSpec } from '../api/addon.js';
import { invalid } from '../api/fault.js';
import { dnsLabel } from '../api/fields.js';
import { digestOf } from '../kube/json.js';
import type { InputsContext, Transformation } from './extensions.js';
import { clusterFactsUsed, substituteText, substituteValues } from './placeholders.js';
import { render, type Recipe, type RenderContext, type Rendered } from './render.js';
import { resolveSource } from './source.js';
import { mergeValues, resolveValuesFrom } from './values.js';

/** The fields that shape a render, with the data that they refer to. */
export interface Inputs {
  /** The same exactly when nothing that could change the render has changed. */
  digest: string;
  /** Changes when the source's credentials do, which the digest does not. */
  credentials?: string;
  render(context?: RenderContext): Promise<Rendered>;
}

/** Reads what the spec refers to, but fetches and parses no source: this runs on every wake-up. Throws an `invalid` fault. */
export async function resolveInputs(spec: AddonSpec, context: InputsContext): Promise<Inputs> {
  const { version, patches, skipSchemaValidation = false } = spec;
  const scope = { version, cluster: context.cluster };
  const own = substituteValues(spec.values, scope, 'spec.values');
  const transformations: Transformation[] = [];
  let defaults: Record<string, unknown> = {};
  let targetNamespace = substituteText(spec.targetNamespace, scope, 'spec.targetNamespace');
  for (const transform of context.extensions.transforms) {
    const transformation = await transform.resolve(spec, context);
    if (transformation) transformations.push(transformation);
    defaults = { ...transformation?.values, ...defaults };
    targetNamespace = transformation?.targetNamespace ?? targetNamespace;
  }
  if (!dnsLabel.safeParse(targetNamespace).success) {
    throw invalid(
      'InvalidSpec',
      'spec.targetNamespace must be a lower-case DNS label once its placeholders are filled.',
    );
  }

  const layers = await resolveValuesFrom(spec.valuesFrom, context);
  const readValues: Recipe['readValues'] = async () => {
    const { values, secrets } = await layers.read();
    return { values: mergeValues(values, own), defaults, secrets };
  };
  const forBuiltin = async () => ({
    version,
    targetNamespace,
    values: { ...defaults, ...(await readValues()).values },
  });
  const source = await resolveSource(spec.source, { ...scope, forBuiltin }, context);

  const { name, uid = '' } = context.resource.metadata;
  const releaseName = spec.releaseName ?? name;
  const digest = digestOf({
    version,
    targetNamespace,
    values: [defaults, layers.fingerprint, own],
    patches: [patches, clusterFactsUsed(JSON.stringify(patches), scope)],
    chart: (spec.source.helm ?? spec.source.git) && [releaseName, skipSchemaValidation],
    fingerprints: [source, ...transformations].map(({ fingerprint }) => fingerprint),
  });
  const recipe = {
    ...{ source, scope, readValues, patches, transformations, targetNamespace, releaseName, skipSchemaValidation },
    asker: { uid, digest },
  };
  return { digest, credentials: source.credentials, render: (given = {}) => render(recipe, given) };
}
