import type { AddonStatus } from '../../api/status.js';
import type { AddonResource, Kind } from '../../kinds/index.js';
import { guestAnnotationOf, linkOfAddon } from './link.js';

/** Suspends an Addon while its guest is Unmanaged or has never been read, and says so in its status. */
export function withGuestSuspension(addons: Kind): Kind {
  const asWritten = ({ object }: AddonResource) => addons.interpret(object);
  return {
    name: addons.name,
    resource: addons.resource,
    client: addons.client,
    interpret(object) {
      const addon = addons.interpret(object);
      return guestEffect(addon)?.suspends ? { ...addon, spec: { ...addon.spec, suspend: true } } : addon;
    },
    resolveTarget: (addon, reader) => addons.resolveTarget(addon, reader),
    unmetDependency: (addon, reader) => addons.unmetDependency(addon, reader),
    remainingDependant: (addon) => addons.remainingDependant(addon),
    patchFor: (addon, edit) => addons.patchFor(asWritten(addon), edit),
    report: (addon, status) => addons.report(addon, withGuestMessage(asWritten(addon), status)),
  };
}

/** Whether the guest's management state suspends the Addon, and the sentence that explains it in the status. */
function guestEffect(addon: AddonResource): { suspends: boolean; sentence: string } | undefined {
  const link = linkOfAddon(addon);
  if (!link) return undefined;
  const { managementState, problem } = guestAnnotationOf(addon.object, link) ?? {};
  const storage = `the Storage of guest ${link.guestCluster}`;
  switch (managementState) {
    case 'Managed':
      return undefined;
    case 'Removed':
      return { suspends: false, sentence: `Nothing is installed while ${storage} is Removed.` };
    case 'Unmanaged':
      return { suspends: true, sentence: `Nothing is written while ${storage} is Unmanaged.` };
    case undefined:
      return { suspends: true, sentence: `Nothing is written until ${storage} is followed. ${problem ?? ''}`.trim() };
  }
}

/**
 * Replaces the message's first sentence, which would wrongly blame `spec.suspend` or call an empty revision healthy.
 */
function withGuestMessage(addon: AddonResource, status: AddonStatus): AddonStatus {
  const effect = guestEffect(addon);
  if (!effect || addon.spec.suspend) return status;
  const applies = effect.suspends
    ? status.reason === 'Suspended'
    : status.reason === 'Healthy' && status.workloads.length === 0;
  if (!applies) return status;
  const message = status.message.replace(/^.*?\.(?= |$)/, () => effect.sentence);
  const conditions = status.conditions.map((one) => (one.message === status.message ? { ...one, message } : one));
  return { ...status, message, conditions };
}
