import { setTimeout as sleep } from 'node:timers/promises';
import { isTrue } from '../../api/conditions.js';
import { refusal } from '../../api/fault.js';
import { describe, isRecord, refOf, type KubeObject } from '../../api/object.js';
import type { Condition } from '../../api/status.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import type { ApplyTarget } from '../target.js';
import type { Crd } from './desired.js';

interface LiveCrd extends Crd {
  status?: { storedVersions?: string[]; conditions?: Condition[] | null };
}

const ESTABLISH_TIMEOUT_MS = 30_000;

/**
 * Refuses a change to a CRD after which its stored objects could not be read: one that drops a stored version, or
 * serves none.
 */
export function assertStoredVersionsKept(wanted: Crd, live: LiveCrd): void {
  const versions = Array.isArray(wanted.spec?.versions) ? wanted.spec.versions.filter(isRecord) : [];
  const name = describe(refOf(wanted));
  const dropped = (live.status?.storedVersions ?? []).filter(
    (stored) => !versions.some((kept) => kept.name === stored),
  );
  if (versions.length > 0 && dropped.length > 0) {
    const advice = 'Migrate the objects and remove it from status.storedVersions first';
    throw refusal(
      'StrandedObjects',
      `${name}: spec.versions drops ${dropped.join(', ')}, in which objects may be stored. ${advice}.`,
    );
  }
  if (
    versions.length > 0 &&
    !versions.some(({ served }) => served) &&
    live.spec?.versions?.some(({ served }) => served)
  ) {
    throw refusal('StrandedObjects', `${name}: spec.versions serves no version, so its objects could not be read.`);
  }
}

/** Waits until the server accepts objects of the CRD's kind. */
export async function awaitEstablished(
  { client }: ApplyTarget,
  resource: Resource,
  written: KubeObject,
): Promise<KubeObject> {
  const deadline = Date.now() + ESTABLISH_TIMEOUT_MS;
  let live: LiveCrd = written;
  for (let pause = 20; !isTrue(live.status?.conditions ?? [], 'Established'); pause = Math.min(pause * 2, 1000)) {
    const nameConflict = live.status?.conditions?.find(
      ({ type, status }) => type === 'NamesAccepted' && status === 'False',
    );
    if (nameConflict || Date.now() > deadline) {
      throw refusal(
        'NotEstablished',
        `${describe(refOf(written))} is not established: ${nameConflict?.message ?? 'timed out'}.`,
      );
    }
    await sleep(pause);
    live = await client.request({ path: pathOf(resource, written.metadata) });
  }
  return live;
}
