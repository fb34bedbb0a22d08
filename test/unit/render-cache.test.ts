import { expect, test } from 'vitest';
import { RenderCache } from '../../src/render/cache.js';

test('a fetch is shared, but repeated for other credentials, changed inputs and a retry', async () => {
  const cache = new RenderCache();
  let fetches = 0;
  const fetchAs = (token, requester) =>
    cache.getOrFetch(['url', token], { digest: 'a', ...requester }, async () => ++fetches);
  expect(await Promise.all([fetchAs('t', { uid: '1' }), fetchAs('t', { uid: '2' })])).toEqual([1, 1]);
  expect(await fetchAs('other', { uid: '3' })).toBe(2);
  expect(await fetchAs('t', { uid: '1', digest: 'b' })).toBe(3);
  expect(await fetchAs('t', { uid: '2' })).toBe(3);
  expect(await fetchAs('t', { uid: '2', retriedAt: Date.now() })).toBe(4);
});

test('a failure is not cached, and old results are evicted at the size limit', async () => {
  const cache = new RenderCache(10_000);
  await expect(cache.getOrCompute(['a'], () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  const fill = (key, letter) => cache.getOrCompute([key], async () => letter.repeat(6000));
  expect((await fill('a', 'x'))[0]).toBe('x');
  expect((await fill('a', 'y'))[0]).toBe('x');
  await fill('b', 'x');
  expect((await fill('a', 'z'))[0]).toBe('z');
});
