import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ResyncLimiter } from '../../src/starter/resync-limiter.js';

let woken;
const wake = (id) => void woken.push(id);
beforeEach(() => {
  woken = [];
  vi.useFakeTimers();
});
afterEach(() => vi.useRealTimers());

test('resyncs go in order, a few at once and then ten a second, and none twice', () => {
  const limiter = new ResyncLimiter(wake);
  const ids = Array.from({ length: 100 }, (_, index) => `addon-${index}`);
  vi.advanceTimersByTime(60_000);
  for (const id of [...ids, ...ids.slice(50)]) limiter.add(id);
  expect(woken).toEqual(ids.slice(0, 30));
  vi.advanceTimersByTime(1000);
  expect(woken).toEqual(ids.slice(0, 40));
  limiter.drop('addon-99');
  vi.advanceTimersByTime(60_000);
  expect(woken).toEqual(ids.slice(0, 99));
});
