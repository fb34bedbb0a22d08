import { once } from 'node:events';
import { ADDONS } from '../../api/addon.js';
import type { KubeObject } from '../../api/object.js';
import { hasCode } from '../../kube/errors.js';
import { pathOf, SECRETS } from '../../kube/paths.js';
import { byKey, loggedWatch } from '../../kube/watch/watch.js';
import { WorkQueue } from '../../kube/watch/work-queue.js';
import { linkOfSubject, type Link } from './link.js';
import { MIRROR_LABEL } from './mirror.js';
import { Subscriptions } from './subscriptions.js';
import { syncLink, type FollowerContext } from './sync.js';

/** Wide, since a pass may spend its time waiting for a guest that hangs. */
const CONCURRENCY = 256;

interface Claim {
  link: Link;
  /** Sorts the oldest Addon first. */
  seniority: string;
}

/** Syncs a link whenever anything on either side of it changes, until the signal aborts. */
export async function followGuests(context: FollowerContext, signal: AbortSignal): Promise<void> {
  const { management, namespace, addons, log } = context;
  /** By the Addon's name. */
  const claims = new Map<string, Claim>();
  const warned = new Map<string, string>();

  const holderOf = ({ guestCluster, conditionPrefix }: Link) =>
    [...claims.values()]
      .filter(({ link }) => link.guestCluster === guestCluster && link.conditionPrefix === conditionPrefix)
      .sort((a, b) => (a.seniority < b.seniority ? -1 : 1))[0]?.link.addon;

  const subscriptions: Subscriptions = new Subscriptions(context, (name) => passes.add(name));
  const passes = new WorkQueue({
    concurrency: CONCURRENCY,
    debounceMs: 50,
    async work(name) {
      const known = [...claims.values()].find(({ link }) => link.name === name)?.link;
      await subscriptions.during(name, (subscribe) => syncLink({ ...context, subscribe, holderOf }, name, known));
      warned.delete(name);
    },
    onError(link, error) {
      const cause = String(error);
      if (hasCode(error, 409) || warned.get(link) === cause) return;
      warned.set(link, cause);
      log.warn({ link, cause }, "Could not follow a guest's Storage, and will retry.");
    },
  });

  const claim = (name: string, object?: KubeObject) => {
    const before = claims.get(name)?.link;
    const link = object && linkOfSubject(addons.interpret(object));
    if (link) claims.set(name, { link, seniority: [object.metadata.creationTimestamp, name].join(' ') });
    else claims.delete(name);
    for (const changed of [before, link]) if (changed) passes.add(changed.name);
  };
  const nameOf = ({ metadata }: KubeObject) => metadata.name;
  const sync = (name: string) => passes.add(name);
  const watches = [
    loggedWatch(management, context, {
      path: pathOf(ADDONS, { namespace }),
      ...byKey(nameOf, { set: claim, delete: claim }),
    }),
    loggedWatch(management, context, {
      path: pathOf(SECRETS, { namespace }),
      labelSelector: MIRROR_LABEL,
      metadataOnly: true,
      ...byKey(nameOf, { set: sync, delete: sync }),
    }),
  ];

  if (!signal.aborted) await once(signal, 'abort');
  for (const part of [...watches, passes, subscriptions]) part.stop();
}
