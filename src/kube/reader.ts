import type { KubeObject } from '../api/object.js';
import type { KubeClient } from './client.js';
import { ignoring } from './errors.js';
import { rethrowAsFault } from './faults.js';
import { pathOf, type Resource } from './paths.js';

/**
 * How an addon's inputs are read from the management cluster. The starter passes one that notes what is asked for and
 * watches it, so whatever an addon refers to wakes it without being declared a second time.
 */
export interface Reader {
  get<T = KubeObject>(resource: Resource, key: { namespace?: string; name: string }): Promise<T | undefined>;
  /**
   * Every object in a namespace, or `undefined` if the kind is not served. What is watched is the set of objects and
   * their generations, so a kind that has those wakes nobody with a change of status, labels or annotations.
   */
  list<T extends KubeObject = KubeObject>(resource: Resource, namespace: string): Promise<T[] | undefined>;
}

export interface DataObject extends KubeObject {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

export function readerOf(client: KubeClient): Reader {
  return {
    get: <T>(resource: Resource, key: { namespace?: string; name: string }) =>
      client.get<T>(pathOf(resource, key)).catch(rethrowAsFault({ kind: resource.kind, ...key })),
    list: <T>(resource: Resource, namespace: string) =>
      client
        .list<T>({ path: pathOf(resource, { namespace }) })
        .then(({ items }) => items, ignoring(404))
        .catch(rethrowAsFault({ kind: 'Namespace', name: namespace })),
  };
}

/** The entries of a ConfigMap or a Secret, sorted by key. */
export function entriesOf({ kind, data = {}, binaryData = {} }: DataObject): Map<string, Buffer> {
  const entries = [
    ...Object.entries(data).map(
      ([key, text]) => [key, Buffer.from(text, kind === 'Secret' ? 'base64' : 'utf8')] as const,
    ),
    ...Object.entries(binaryData).map(([key, text]) => [key, Buffer.from(text, 'base64')] as const),
  ];
  return new Map(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}
