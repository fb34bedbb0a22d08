import type { Integration, IntegrationContext } from '../../kinds/integration.js';
import { followGuests } from './follower.js';
import { obeyingGuests } from './suspension.js';
import { hostedTransform } from './transform.js';

/**
 * Runs Addons that have `spec.hypershift` beside a hosted control plane. Renders read only the management cluster:
 * a task beside the starter copies there what a guest asks for, so a guest that hangs holds up no workflow.
 */
export function hypershift(context: IntegrationContext): Integration {
  return {
    transforms: [hostedTransform(process.env)],
    decorateAddons: obeyingGuests,
    run: ({ kinds: [addons] }, signal) => (addons ? followGuests({ ...context, addons }, signal) : Promise.resolve()),
  };
}
