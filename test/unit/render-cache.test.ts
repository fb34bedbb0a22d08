import { expect, test } from 'vitest';
import { RenderCache } from '../../src/render/cache.js';

test('a fetch is shared, but repeated for other credentials, changed inputs and a retry', async () => {
  const cache = new RenderCache();
  let fetches = 0;
  const ask = (token, asker) => cache.fetched(['url', token], { digest: 'a', ...asker }, async () => ++fetches);
  expect(await Promise.all([ask('t', { uid: '1' }), ask('t', { uid: '2' })])).toEqual([1, 1]);
  expect(await ask('other', { uid: '3' })).toBe(2);
  expect(await ask('t', { uid: '1', digest: 'b' })).toBe(3);
  expect(await ask('t', { uid: '2' })).toBe(3);
  expect(await ask('t', { uid: '2', retriedAt: Date.now() })).toBe(4);
});

test('it keeps no failure, and no more than its size', async () => {
  const cache = new RenderCache(10_000);
  await expect(cache.computed(['a'], () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  const fill = (key, letter) => cache.computed([key], async () => letter.repeat(6000));
  expect((await fill('a', 'x'))[0]).toBe('x');
  expect((await fill('a', 'y'))[0]).toBe('x');
  await fill('b', 'x');
  expect((await fill('a', 'z'))[0]).toBe('z');
});
