// Runs Addons that have `spec.hypershift` beside a hosted control plane.
//
// In the worker, transform.ts fills placeholders, and pods.ts places pods as control-plane.ts reads from the
// HostedControlPlane. In the starter, controller.ts runs sync.ts for each link between an Addon and a guest cluster
// (link.ts). A sync copies the guest's settings to a Secret on the management cluster (mirror.ts), and writes the
// Addon's state to the guest's Storage (guest.ts, storage.ts). suspension.ts pauses an Addon whose guest is Unmanaged.
import type { Integration, IntegrationContext } from '../../kinds/index.js';
import { runGuestController } from './controller.js';
import { withGuestSuspension } from './suspension.js';
import { hostedTransform } from './transform.js';

/**
 * Builds the integration. A render reads the guest's settings only from their mirror on the management cluster, so an
 * unresponsive guest never delays a workflow.
 */
export function hypershift(context: IntegrationContext): Integration {
  return {
    transforms: [hostedTransform(process.env)],
    decorateAddons: withGuestSuspension,
    run: ({ kinds: [addons] }, signal) =>
      addons ? runGuestController({ ...context, addons }, signal) : Promise.resolve(),
  };
}
