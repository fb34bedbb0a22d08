import { INPUTS_UNREADABLE } from '../api/activities.js';
import { isDefinite, type Problem } from '../api/fault.js';
import type { InputsContext } from '../render/extensions.js';
import { resolveInputs, type Inputs } from '../render/inputs.js';
import type { AddonResource, Kind, Target } from './kind.js';

/** As much as could be found out before `invalid` was. */
export interface ResolvedReferences {
  target?: Target;
  inputs?: Inputs;
  unmetDependency?: Problem;
  invalid?: Problem;
}

type Means = Pick<InputsContext, 'reader' | 'extensions'>;

/** Reads everything that a resource refers to. Throws only if the management cluster fails to answer. */
export async function resolveReferences(kind: Kind, addon: AddonResource, means: Means): Promise<ResolvedReferences> {
  const { reader } = means;
  const found: ResolvedReferences = {};
  try {
    if (addon.invalid) throw addon.invalid;
    found.target = await kind.locate(addon, reader);
    found.unmetDependency = await kind.unmetDependency(addon, reader);
    found.inputs = await inputsOf(addon, found.target, means);
  } catch (error) {
    if (!isDefinite(error)) throw error;
    found.invalid = {
      reason: error.faultClass === 'invalid' ? error.reason : INPUTS_UNREADABLE,
      message: error.message,
    };
  }
  return found;
}

export function inputsOf(addon: AddonResource, target: Target, { reader, extensions }: Means): Promise<Inputs> {
  const { spec, object: resource, namespace, trusted } = addon;
  return resolveInputs(spec, { resource, namespace, trusted, reader, extensions, cluster: target.placeholders });
}
