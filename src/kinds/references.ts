import { INPUTS_UNREADABLE } from '../api/activities.js';
import { isDefinite, type Problem } from '../api/fault.js';
import { resolveInputs, type Inputs, type InputsContext } from '../render/index.js';
import type { AddonResource, Kind, Target } from './kind.js';

/** What an addon refers to. If `invalid` is set, the other fields hold what was read before the problem was found. */
export interface ResolvedReferences {
  target?: Target;
  inputs?: Inputs;
  unmetDependency?: Problem;
  invalid?: Problem;
}

type ReadContext = Pick<InputsContext, 'reader' | 'extensions'>;

/**
 * Reads everything that a resource refers to: its target's credentials, its dependencies and its inputs. Throws only if
 * the management cluster fails to answer.
 */
export async function resolveReferences(
  kind: Kind,
  addon: AddonResource,
  context: ReadContext,
): Promise<ResolvedReferences> {
  const { reader } = context;
  const found: ResolvedReferences = {};
  try {
    if (addon.invalid) throw addon.invalid;
    found.target = await kind.resolveTarget(addon, reader);
    found.unmetDependency = await kind.unmetDependency(addon, reader);
    found.inputs = await inputsOf(addon, found.target, context);
  } catch (error) {
    if (!isDefinite(error)) throw error;
    found.invalid = {
      reason: error.faultClass === 'invalid' ? error.reason : INPUTS_UNREADABLE,
      message: error.message,
    };
  }
  return found;
}

/** Reads the inputs that the addon's manifests are rendered from. */
export function inputsOf(addon: AddonResource, target: Target, { reader, extensions }: ReadContext): Promise<Inputs> {
  const { spec, object: resource, namespace, trusted } = addon;
  return resolveInputs(spec, { resource, namespace, trusted, reader, extensions, cluster: target.placeholders });
}
