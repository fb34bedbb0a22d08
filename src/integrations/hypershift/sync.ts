// Syncs one link. Watch events only trigger a sync: each reads the management cluster and then the guest afresh, and
// writes by compare-and-swap, so a lagging starter cannot undo what another has written.
import { ADDONS } from '../../api/addon.js';
import { Fault, invalid } from '../../api/fault.js';
import type { KubeObject } from '../../api/object.js';
import type { AddonResource, IntegrationContext, Kind, StoredAddon } from '../../kinds/index.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { readerOf } from '../../kube/reader.js';
import { readGuest, writeGuestStatus, type Guest } from './guest.js';
import { GUEST_ANNOTATION, guestAnnotationOf, linkOfAddon, type GuestAnnotation, type Link } from './link.js';
import { MirrorStore } from './mirror.js';
import { generationId, guestConditions, parseStorage, type Generation, type GuestRequest } from './storage.js';
import type { Subscribe } from './subscriptions.js';

export interface ControllerContext extends IntegrationContext {
  addons: Kind;
}

interface SyncContext extends ControllerContext {
  subscribe: Subscribe;
  /** The name of the oldest Addon with this link's guest and prefix. Only that one may write the guest's conditions. */
  prefixOwner(link: Link): string | undefined;
}

/** These reasons mean that the guest is permanently gone, so there is nothing to clean up on it. */
const GUEST_GONE_REASONS = ['ClusterNotFound', 'StorageNotFound'];

/** Syncs the named link. `known` is absent if no Addon has it and only its mirror is left. Throws to be retried. */
export async function syncLink(context: SyncContext, name: string, known: Link | undefined): Promise<void> {
  const { management, namespace } = context;
  const store = await MirrorStore.read(management, { namespace, name });
  const link = known ?? store.content?.link;
  if (!link) return;
  const object = await management.get(pathOf(ADDONS, { namespace, name: link.addon }));
  const addon = object && context.addons.interpret(object);
  // An invalid spec may still name this guest, so do not clean the link up.
  if (addon?.invalid) return;
  if (!addon || linkOfAddon(addon)?.name !== name) return cleanUpLink(context, link, store, object);

  try {
    await syncActiveLink(context, link, store, addon);
  } catch (error) {
    // Record the problem only if the guest has never been read. Otherwise its last known state stays in force.
    if (error instanceof Fault && !guestAnnotationOf(addon.object, link)?.managementState) {
      await annotate(context, addon.object, { link: name, problem: error.message }).catch(ignoring(409));
    }
    throw error;
  }
}

async function syncActiveLink(
  context: SyncContext,
  link: Link,
  store: MirrorStore,
  addon: AddonResource,
): Promise<void> {
  const owner = context.prefixOwner(link) ?? link.addon;
  if (owner !== link.addon) {
    const cause = `Addon ${owner} already reports to that guest as ${link.conditionPrefix}`;
    throw invalid('PrefixTaken', `spec.hypershift.conditionPrefix: ${cause}.`);
  }
  const guest = await readGuest(context, link.guestCluster);
  const { managementState, settings = store.content?.settings, storageProblem } = tryParseStorage(guest);
  const before = store.content?.tracked ?? [];
  // Store the settings before the annotation, because the annotation may resume the addon, which then needs them.
  await store.write({ link, settings, tracked: before });
  if (managementState) await annotate(context, addon.object, { link: link.name, managementState });

  const { status }: StoredAddon = addon.object;
  if (status?.phase && (await isUnchanged(context, addon.object))) {
    const generations = await generationsOf(context, addon);
    const current = generations.map(({ lastGeneration, ...key }) => key);
    const tracked = [...new Map([...before, ...current].map((key) => [generationId(key), key])).values()];
    const conditions = guestConditions(link.conditionPrefix, status, { managementState, storageProblem });
    // The mirror lists each entry from before it is written to the guest until after it is removed, so that a crash in
    // between leaves nothing untracked.
    await store.write({ link, settings, tracked });
    await writeGuestStatus(guest, {
      ours: { prefix: link.conditionPrefix, tracked },
      wanted: { conditions, generations },
    });
    await store.write({ link, settings, tracked: current });
  }
  if (storageProblem) throw storageProblem;
}

/**
 * Whether the Addon is unchanged since it was read, which may be long ago if the guest was slow. If it has changed,
 * another starter may already have written its newer status to the guest, and another sync is queued here.
 */
async function isUnchanged({ management }: SyncContext, { metadata }: KubeObject): Promise<boolean> {
  return (await management.get(pathOf(ADDONS, metadata)))?.metadata.resourceVersion === metadata.resourceVersion;
}

function tryParseStorage({ storage, name }: Guest): Partial<GuestRequest> & { storageProblem?: Fault } {
  try {
    return parseStorage(storage, name);
  } catch (error) {
    if (error instanceof Fault) return { storageProblem: error };
    throw error;
  }
}

/** Reads the workloads' generations and subscribes to them, since a repair changes one but not the Addon's status. */
async function generationsOf(
  { addons, management, subscribe }: SyncContext,
  addon: AddonResource,
): Promise<Generation[]> {
  const { status }: StoredAddon = addon.object;
  const target = await addons.resolveTarget(addon, readerOf(management));
  const found = (status?.workloads ?? []).map(async ({ kind, namespace, name }) => {
    const resource = { apiVersion: 'apps/v1', kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
    subscribe(target, resource, { namespace, name });
    const live = await readerOf(target.client).get(resource, { namespace, name });
    const lastGeneration = live?.metadata.generation;
    return live ? [{ group: 'apps', resource: resource.plural, namespace, name, lastGeneration }] : [];
  });
  return (await Promise.all(found)).flat();
}

/** Removes Fitout's entries from the guest, and then the mirror. An Addon's deletion does not wait for this. */
async function cleanUpLink(
  context: SyncContext,
  link: Link,
  store: MirrorStore,
  addon: KubeObject | undefined,
): Promise<void> {
  if (addon && guestAnnotationOf(addon, link)) await annotate(context, addon, undefined);
  if (!store.content) return;
  const guest = await readGuest(context, link.guestCluster).catch((error: unknown) => {
    if (error instanceof Fault && GUEST_GONE_REASONS.includes(error.reason)) return undefined;
    throw error;
  });
  const ours = { prefix: link.conditionPrefix, tracked: store.content.tracked };
  if (guest) await writeGuestStatus(guest, { ours, wanted: { conditions: [], generations: [] } });
  await store.delete();
}

async function annotate(
  { management }: SyncContext,
  { metadata }: KubeObject,
  annotation: GuestAnnotation | undefined,
): Promise<void> {
  const text = annotation && JSON.stringify(annotation);
  if (metadata.annotations?.[GUEST_ANNOTATION] === text) return;
  const change = { resourceVersion: metadata.resourceVersion, annotations: { [GUEST_ANNOTATION]: text ?? null } };
  await management.patch(pathOf(ADDONS, metadata), { metadata: change });
}
