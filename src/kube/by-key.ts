import type { KubeObject } from '../api/object.js';
import type { WatchOptions } from './watch.js';

/** Handlers for a watch that say when a key is set or gone, whether by event or by list. */
export function byKey<T extends KubeObject>(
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
