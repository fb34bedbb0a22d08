import { expect, test } from 'vitest';
import { ADDONS } from '../../src/api/addon.js';
import { Informers } from '../../src/kube/watch/informer.js';

const stored = (name, resourceVersion) => ({ metadata: { name, namespace: 'ops', resourceVersion } });

test.each([
  [
    'that is older than a write keeps the written object',
    { resourceVersion: '6', items: [stored('a', '5')] },
    { a: '7' },
  ],
  [
    'that is newer than a write replaces the written object',
    { resourceVersion: '9', items: [stored('a', '8')] },
    { a: '8' },
  ],
  ['made after a deletion drops the written object', { resourceVersion: '9', items: [] }, {}],
])('a list %s', async (_, list, expected) => {
  const lists = [{ resourceVersion: '5', items: [stored('a', '5')] }, list];
  // A fake client, because a real server cannot be made to order a list and a write. Its watch delivers no events.
  const client = { with: () => client, list: async () => lists.shift(), stream: () => new Promise(() => undefined) };
  const informers = new Informers({ client, resource: ADDONS, transform: ({ metadata }) => metadata.resourceVersion });
  await informers.read('ops');

  const refreshed = informers.refresh('ops');
  informers.put(stored('a', '7'));
  await refreshed;
  expect(Object.fromEntries(await informers.read('ops'))).toEqual(expected);
});
