import type { Log } from '../api/log.js';
import type { KubeObject } from '../api/object.js';
import type { KubeClient } from './client.js';
import { watchCollection, type Watch, type WatchOptions } from './watch.js';

export interface WatchSettings {
  log: Log;
  watchTimeoutMs?: number;
}

/** A watch that logs when it breaks and when it is back, but not each attempt in between. */
export function loggedWatch<T = KubeObject>(
  client: KubeClient,
  settings: WatchSettings,
  options: WatchOptions<T>,
): Watch {
  const fields = { cluster: client.name, path: options.path };
  let broken = false;
  return watchCollection<T>(client, {
    ...options,
    timeoutMs: settings.watchTimeoutMs,
    onList(items, resourceVersion) {
      if (broken) settings.log.info(fields, 'A watch is back.');
      broken = false;
      options.onList(items, resourceVersion);
    },
    onError(error) {
      if (!broken) settings.log.warn({ ...fields, cause: String(error) }, 'A watch broke, and will be retried.');
      broken = true;
      options.onError?.(error);
    },
  });
}
