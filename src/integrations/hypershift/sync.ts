// One pass over one link. Watches only prompt a pass. It reads the management cluster, then the guest, and writes by
// compare-and-swap, so a starter that is behind can never put back what another has replaced.
import { ADDONS } from '../../api/addon.js';
import { Fault, invalid } from '../../api/fault.js';
import type { KubeObject } from '../../api/object.js';
import type { StoredAddon } from '../../kinds/dependencies.js';
import type { IntegrationContext } from '../../kinds/integration.js';
import type { AddonResource, Kind } from '../../kinds/kind.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { readerOf } from '../../kube/reader.js';
import { readGuest, tellGuest, type Guest } from './guest.js';
import { GUEST_ANNOTATION, linkOfSubject, noteOf, type Link, type Note } from './link.js';
import { MirrorStore } from './mirror.js';
import { guestConditions, trackedId, wishesOf, type Generation, type Wishes } from './storage.js';
import type { Subscribe } from './subscriptions.js';

export interface FollowerContext extends IntegrationContext {
  addons: Kind;
}

interface Pass extends FollowerContext {
  subscribe: Subscribe;
  /** The oldest Addon with this link's guest and prefix. */
  holderOf(link: Link): string | undefined;
}

/** With one of these the guest is taken to be gone for good, and there is nothing left to take back. */
const GONE = ['ClusterNotFound', 'StorageNotFound'];

/** `known` is absent if only a mirror speaks of the link. Throws if the pass should be tried again. */
export async function syncLink(pass: Pass, name: string, known: Link | undefined): Promise<void> {
  const { management, namespace } = pass;
  const store = await MirrorStore.read(management, { namespace, name });
  const link = known ?? store.content?.link;
  if (!link) return;
  const object = await management.get(pathOf(ADDONS, { namespace, name: link.addon }));
  const addon = object && pass.addons.interpret(object);
  // A spec that cannot be read is not known to have dropped its guest.
  if (addon?.invalid) return;
  if (!addon || linkOfSubject(addon)?.name !== name) return retire(pass, link, store, object);

  try {
    await follow(pass, link, store, addon);
  } catch (error) {
    // Once the guest has been heard, its last word stands, however long it is silent.
    if (error instanceof Fault && !noteOf(addon.object, link)?.managementState) {
      await annotate(pass, addon.object, { link: name, problem: error.message }).catch(ignoring(409));
    }
    throw error;
  }
}

async function follow(pass: Pass, link: Link, store: MirrorStore, addon: AddonResource): Promise<void> {
  const holder = pass.holderOf(link) ?? link.addon;
  if (holder !== link.addon) {
    const cause = `Addon ${holder} already reports to that guest as ${link.conditionPrefix}`;
    throw invalid('PrefixTaken', `spec.hypershift.conditionPrefix: ${cause}.`);
  }
  const guest = await readGuest(pass, link.guestCluster);
  const { managementState, settings = store.content?.settings, misread } = understand(guest);
  const before = store.content?.tracked ?? [];
  // The settings come first: the annotation may be what lets the addon go ahead.
  await store.write({ link, settings, tracked: before });
  if (managementState) await annotate(pass, addon.object, { link: link.name, managementState });

  const { status }: StoredAddon = addon.object;
  if (status?.phase && (await isCurrent(pass, addon.object))) {
    const generations = await generationsOf(pass, addon);
    const current = generations.map(({ lastGeneration, ...key }) => key);
    const tracked = [...new Map([...before, ...current].map((key) => [trackedId(key), key])).values()];
    const conditions = guestConditions(link.conditionPrefix, status, { managementState, misread });
    // An entry is on record from before it is written until after it is removed.
    await store.write({ link, settings, tracked });
    await tellGuest(guest, { ours: { prefix: link.conditionPrefix, tracked }, wanted: { conditions, generations } });
    await store.write({ link, settings, tracked: current });
  }
  if (misread) throw misread;
}

/**
 * The guest may have been slow to answer. If the Addon has changed or gone meanwhile, another starter may have told the
 * guest so already, and a new pass is on its way here.
 */
async function isCurrent({ management }: Pass, { metadata }: KubeObject): Promise<boolean> {
  return (await management.get(pathOf(ADDONS, metadata)))?.metadata.resourceVersion === metadata.resourceVersion;
}

function understand({ storage, name }: Guest): Partial<Wishes> & { misread?: Fault } {
  try {
    return wishesOf(storage, name);
  } catch (error) {
    if (error instanceof Fault) return { misread: error };
    throw error;
  }
}

/** A repair moves a generation without showing in the Addon's status, so the workloads are watched as well. */
async function generationsOf({ addons, management, subscribe }: Pass, addon: AddonResource): Promise<Generation[]> {
  const { status }: StoredAddon = addon.object;
  const target = await addons.locate(addon, readerOf(management));
  const found = (status?.workloads ?? []).map(async ({ kind, namespace, name }) => {
    const resource = { apiVersion: 'apps/v1', kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
    subscribe(target, resource, { namespace, name });
    const live = await readerOf(target.client).get(resource, { namespace, name });
    const lastGeneration = live?.metadata.generation;
    return live ? [{ group: 'apps', resource: resource.plural, namespace, name, lastGeneration }] : [];
  });
  return (await Promise.all(found)).flat();
}

/** Takes back what was written to the guest. The Addon does not wait for this, so a dead guest blocks no deletion. */
async function retire(pass: Pass, link: Link, store: MirrorStore, addon: KubeObject | undefined): Promise<void> {
  if (addon && noteOf(addon, link)) await annotate(pass, addon, undefined);
  if (!store.content) return;
  const guest = await readGuest(pass, link.guestCluster).catch((error: unknown) => {
    if (error instanceof Fault && GONE.includes(error.reason)) return undefined;
    throw error;
  });
  const ours = { prefix: link.conditionPrefix, tracked: store.content.tracked };
  if (guest) await tellGuest(guest, { ours, wanted: { conditions: [], generations: [] } });
  await store.delete();
}

async function annotate({ management }: Pass, { metadata }: KubeObject, note: Note | undefined): Promise<void> {
  const text = note && JSON.stringify(note);
  if (metadata.annotations?.[GUEST_ANNOTATION] === text) return;
  const change = { resourceVersion: metadata.resourceVersion, annotations: { [GUEST_ANNOTATION]: text ?? null } };
  await management.patch(pathOf(ADDONS, metadata), { metadata: change });
}
