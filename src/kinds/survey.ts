import { INPUTS_UNREADABLE } from '../api/activities.js';
import { isDefinite, type Problem } from '../api/fault.js';
import type { InputsContext } from '../render/extensions.js';
import { resolveInputs, type Inputs } from '../render/inputs.js';
import type { Kind, Subject, Target } from './kind.js';

/** As much as could be found out before `invalid` was. */
export interface Survey {
  target?: Target;
  inputs?: Inputs;
  unmetDependency?: Problem;
  invalid?: Problem;
}

type Means = Pick<InputsContext, 'reader' | 'extensions'>;

/** Reads everything that a resource refers to. Throws only if the management cluster fails to answer. */
export async function survey(kind: Kind, subject: Subject, means: Means): Promise<Survey> {
  const { reader } = means;
  const found: Survey = {};
  try {
    if (subject.invalid) throw subject.invalid;
    found.target = await kind.locate(subject, reader);
    found.unmetDependency = await kind.unmetDependency(subject, reader);
    found.inputs = await inputsOf(subject, found.target, means);
  } catch (error) {
    if (!isDefinite(error)) throw error;
    found.invalid = {
      reason: error.faultClass === 'invalid' ? error.reason : INPUTS_UNREADABLE,
      message: error.message,
    };
  }
  return found;
}

export function inputsOf(subject: Subject, target: Target, { reader, extensions }: Means): Promise<Inputs> {
  const { spec, object: resource, namespace, trusted } = subject;
  return resolveInputs(spec, { resource, namespace, trusted, reader, extensions, cluster: target.facts });
}
