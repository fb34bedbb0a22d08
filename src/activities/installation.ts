import { LRUCache } from 'lru-cache';
import { ADDONS } from '../api/addon.js';
import { GROUP, INSTALLATION_ANNOTATION } from '../api/names.js';
import type { KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';

const CRD_PATH = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${ADDONS.plural}.${GROUP}`;
/** Long enough for a burst of installs to share one read. */
const CACHED_MS = 10_000;

/**
 * Returns a function that gives the name of this installation of Fitout. That is the uid of the CRD of Addons, unless
 * an annotation on the CRD gives another. It is `undefined` if the operator may not read the CRD.
 */
export function installationReader(management: KubeClient): () => Promise<string | undefined> {
  const cache = new LRUCache<string, { name?: string }>({
    max: 1,
    ttl: CACHED_MS,
    async fetchMethod(path) {
      const metadata = await management.getMetadata(path).catch(ignoring(403));
      return { name: metadata?.annotations?.[INSTALLATION_ANNOTATION] ?? metadata?.uid };
    },
  });
  return async () => (await cache.fetch(CRD_PATH))?.name;
}
