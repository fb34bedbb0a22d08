import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { HeldWakes } from '../../src/starter/held-wakes.js';
import { Rounds } from '../../src/starter/rounds.js';

let woken;
const wake = (id) => void woken.push(id);
beforeEach(() => {
  woken = [];
  vi.useFakeTimers();
});
afterEach(() => vi.useRealTimers());

describe('news that a workload is ready', () => {
  const applying = { revision: 1, applied: false, verdict: 'Pending' };
  const applied = (verdict) => ({ revision: 1, applied: true, verdict });

  test.each([
    ['is delivered when no ledger has been seen', ['ready'], 1],
    ['is delivered when nothing is being applied', [applied('Healthy'), 'ready'], 1],
    ['is held during an apply', [applying, 'ready', applying], 0],
    ['is dropped when the apply has seen it too', [applying, 'ready', applied('Healthy'), 60_000], 0],
    ['is delivered once when the apply has not', [applying, 'ready', 'ready', applied('Pending'), 60_000], 1],
    ['is delivered when the ledger goes', [applying, 'ready', undefined], 1],
    ['is delivered when the apply never ends', [applying, 'ready', 60_000], 1],
    ['is not made up', [applying, applied('Pending'), 60_000], 0],
  ])('%s', (_name, events, wakes) => {
    const held = new HeldWakes(wake);
    for (const event of events) {
      if (event === 'ready') held.ready('a');
      else if (typeof event === 'number') vi.advanceTimersByTime(event);
      else held.see('a', event);
    }
    expect(woken).toEqual(Array(wakes).fill('a'));
  });
});

test('routine wake-ups go in order, a few at once and then ten a second, and none twice', () => {
  const rounds = new Rounds(wake);
  const ids = Array.from({ length: 100 }, (_, index) => `addon-${index}`);
  vi.advanceTimersByTime(60_000);
  for (const id of [...ids, ...ids.slice(50)]) rounds.add(id);
  expect(woken).toEqual(ids.slice(0, 30));
  vi.advanceTimersByTime(1000);
  expect(woken).toEqual(ids.slice(0, 40));
  rounds.drop('addon-99');
  vi.advanceTimersByTime(60_000);
  expect(woken).toEqual(ids.slice(0, 99));
});
