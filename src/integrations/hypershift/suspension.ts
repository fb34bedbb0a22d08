import type { AddonStatus } from '../../api/status.js';
import type { AddonResource, Kind } from '../../kinds/kind.js';
import { linkOfSubject, noteOf } from './link.js';

/** Suspends an Addon while its guest is Unmanaged or has never been read, and says so in its status. */
export function obeyingGuests(addons: Kind): Kind {
  const asWritten = ({ object }: AddonResource) => addons.interpret(object);
  return {
    name: addons.name,
    resource: addons.resource,
    client: addons.client,
    interpret(object) {
      const addon = addons.interpret(object);
      return guestsWord(addon)?.suspends ? { ...addon, spec: { ...addon.spec, suspend: true } } : addon;
    },
    locate: (addon, reader) => addons.locate(addon, reader),
    unmetDependency: (addon, reader) => addons.unmetDependency(addon, reader),
    remainingDependant: (addon) => addons.remainingDependant(addon),
    patchFor: (addon, edit) => addons.patchFor(asWritten(addon), edit),
    report: (addon, status) => addons.report(addon, reworded(asWritten(addon), status)),
  };
}

function guestsWord(addon: AddonResource): { suspends: boolean; sentence: string } | undefined {
  const link = linkOfSubject(addon);
  if (!link) return undefined;
  const { managementState, problem } = noteOf(addon.object, link) ?? {};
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

/** The first sentence is the one that would blame `spec.suspend`, or call an empty revision healthy. */
function reworded(addon: AddonResource, status: AddonStatus): AddonStatus {
  const word = guestsWord(addon);
  if (!word || addon.spec.suspend) return status;
  const applies = word.suspends
    ? status.reason === 'Suspended'
    : status.reason === 'Healthy' && status.workloads.length === 0;
  if (!applies) return status;
  const message = status.message.replace(/^.*?\.(?= |$)/, () => word.sentence);
  const conditions = status.conditions.map((one) => (one.message === status.message ? { ...one, message } : one));
  return { ...status, message, conditions };
}
