import fc from 'fast-check';
import { expect, test } from 'vitest';
import { backoff, formatDuration, parseDuration } from '../../src/api/duration.js';
import { markdownText } from '../../src/api/markdown.js';
import { parseSignal, SIGNALS } from '../../src/api/signals.js';

test.each([
  ['upgrade', ['v2'], { type: 'upgrade', version: 'v2' }],
  ['upgrade', [{ version: '1.10', ifGeneration: 3 }], { type: 'upgrade', version: '1.10', ifGeneration: 3 }],
  ['rollback', [], { type: 'rollback' }],
  ['rollback', [{ revision: 2 }], { type: 'rollback', revision: 2 }],
  ['retry', [null], { type: 'retry' }],
  ['suspend', [undefined], { type: 'suspend' }],
  ['reconcile', [{}], { type: 'reconcile' }],
])('the signal %s takes %j', (name, args, message) => {
  expect(parseSignal(name, args)).toEqual(message);
});

test.each([
  ['upgrade', [1.1]],
  ['upgrade', ['']],
  ['upgrade', ['v2\n']],
  ['upgrade', ['v'.repeat(129)]],
  ['upgrade', [['v2']]],
  ['upgrade', ['v2', 'v3']],
  ['upgrade', [{ version: 'v2', force: true }]],
  ['upgrade', [{ version: 'v2', ifGeneration: '3' }]],
  ['rollback', [2]],
  ['rollback', [{ revision: 0 }]],
  ['suspend', [false]],
  ['constructor', []],
])('the signal %s refuses %j', (name, args) => {
  expect(parseSignal(name, args)).toMatchObject({ type: 'malformed', why: expect.stringContaining(name) });
});

test('no signal throws, or gives a long message', () => {
  const name = fc.oneof(fc.constantFrom(...Object.keys(SIGNALS)), fc.string({ maxLength: 1000 }));
  fc.assert(
    fc.property(name, fc.array(fc.anything()), (signal, args) => {
      expect(JSON.stringify(parseSignal(signal, args)).length).toBeLessThan(600);
    }),
    { seed: 1 },
  );
});

test.each([
  ['500ms', 500],
  ['1h30m', 5_400_000],
  ['1.5s', 1500],
  ['.5s', 500],
  ['1.m', 60_000],
  ['2000μs', 2],
  ['0', 0],
  ['.s', NaN],
  ['5', NaN],
  ['-1s', NaN],
  ['1d', NaN],
  ['', NaN],
])('the duration "%s" is %d ms', (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

test('durations are shown as they are written, and backoff holds its cap', () => {
  expect([250, 90_000, 3_600_000].map(formatDuration)).toEqual(['250ms', '1m30s', '1h']);
  expect([1, 2, 3, 5000].map((failures) => backoff(failures, 10, 35))).toEqual([10, 20, 35, 35]);
});

test.each([
  ['v1.2.3-rc.1', 'v1.2.3-rc.1'],
  ['[click](https://example.com)', '\\[click\\](https\\://example.com)'],
  ['<img src=x>', '\\<img src=x\\>'],
  ['one\n\n# two', 'one \\# two'],
  ['- `a` *b*', '\\- \\`a\\` \\*b\\*'],
])('%j stays text in Markdown', (text, escaped) => {
  expect(markdownText(text)).toBe(escaped);
});
