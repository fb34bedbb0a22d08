import { expect, test } from 'vitest';
import { ADDONS } from '../../src/api/addon.js';
import { Informers } from '../../src/kube/watch/informer.js';

const stored = (name, resourceVersion) => ({ metadata: { name, namespace: 'ops', resourceVersion } });

test.each([
  ['older than a write keeps the write', { resourceVersion: '6', items: [stored('a', '5')] }, { a: '7' }],
  ['newer than a write replaces it', { resourceVersion: '9', items: [stored('a', '8')] }, { a: '8' }],
  ['made after a deletion drops the write', { resourceVersion: '9', items: [] }, {}],
])('a list %s', async (_, list, expected) => {
  const lists = [{ resourceVersion: '5', items: [stored('a', '5')] }, list];
  // The order of a list and a write cannot be chosen with a real server. The watch stays silent.
  const client = { with: () => client, list: async () => lists.shift(), stream: () => new Promise(() => undefined) };
  const mirrors = new Informers({ client, resource: ADDONS, summarise: ({ metadata }) => metadata.resourceVersion });
  await mirrors.read('ops');

  const refreshed = mirrors.refresh('ops');
  mirrors.put(stored('a', '7'));
  await refreshed;
  expect(Object.fromEntries(await mirrors.read('ops'))).toEqual(expected);
});
