import type { AddonStatus } from '../../api/status.js';
import type { Kind, Subject } from '../../kinds/kind.js';
import { linkOfSubject, noteOf } from './link.js';

/** Suspends an Addon while its guest is Unmanaged or has never been read, and says so in its status. */
export function obeyingGuests(addons: Kind): Kind {
  const asWritten = ({ object }: Subject) => addons.interpret(object);
  return {
    name: addons.name,
    resource: addons.resource,
    client: addons.client,
    interpret(object) {
      const subject = addons.interpret(object);
      return guestsWord(subject)?.suspends ? { ...subject, spec: { ...subject.spec, suspend: true } } : subject;
    },
    locate: (subject, reader) => addons.locate(subject, reader),
    unmetDependency: (subject, reader) => addons.unmetDependency(subject, reader),
    remainingDependant: (subject) => addons.remainingDependant(subject),
    patchFor: (subject, edit) => addons.patchFor(asWritten(subject), edit),
    report: (subject, status) => addons.report(subject, reworded(asWritten(subject), status)),
  };
}

function guestsWord(subject: Subject): { suspends: boolean; sentence: string } | undefined {
  const link = linkOfSubject(subject);
  if (!link) return undefined;
  const { managementState, problem } = noteOf(subject.object, link) ?? {};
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
function reworded(subject: Subject, status: AddonStatus): AddonStatus {
  const word = guestsWord(subject);
  if (!word || subject.spec.suspend) return status;
  const applies = word.suspends
    ? status.reason === 'Suspended'
    : status.reason === 'Healthy' && status.workloads.length === 0;
  if (!applies) return status;
  const message = status.message.replace(/^.*?\.(?= |$)/, () => word.sentence);
  const conditions = status.conditions.map((one) => (one.message === status.message ? { ...one, message } : one));
  return { ...status, message, conditions };
}
