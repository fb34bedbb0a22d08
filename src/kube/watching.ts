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
    onList(items) {
      if (broken) settings.log.info(fields, 'A watch is back.');
      broken = false;
      options.onList(items);
    },
    onError(error) {
      if (!broken) settings.log.warn({ ...fields, cause: String(error) }, 'A watch broke, and will be retried.');
      broken = true;
      options.onError?.(error);
    },
  });
}

/** Keeps one value for each object of a collection, and says when one is set or gone, whether by event or by list. */
export function mirror<T extends KubeObject>(
  keyOf: (object: T) => string | undefined,
  handlers: { set(key: string, object: T): void; delete(key: string): void },
): Pick<WatchOptions<T>, 'onList' | 'onEvent'> {
  const present = new Set<string>();
  const onEvent: WatchOptions<T>['onEvent'] = (type, object) => {
    const key = keyOf(object);
    if (key === undefined) return;
    if (type === 'DELETED') {
      present.delete(key);
      handlers.delete(key);
    } else {
      present.add(key);
      handlers.set(key, object);
    }
  };
  return {
    onEvent,
    onList(items) {
      const listed = new Set(items.map(keyOf));
      for (const key of present) {
        if (listed.has(key)) continue;
        present.delete(key);
        handlers.delete(key);
      }
      for (const item of items) onEvent('MODIFIED', item);
    },
  };
}
