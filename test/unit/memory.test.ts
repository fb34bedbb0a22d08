import { expect, test } from 'vitest';
import { programToStop, threadToStop } from '../../src/render/memory.js';

const MIB = 2 ** 20;

test.each([
  ['nothing, with room to spare', { own: 500, programs: { a: 900 }, threads: ['x', 'y'] }, []],
  ['the largest program, past their own limit', { own: 100, programs: { a: 500, b: 600 }, limit: Infinity }, ['b']],
  ["the largest program, near the container's limit", { own: 1400, programs: { a: 300, b: 60 } }, ['a']],
  ['no program within its own limit, beside a large fleet', { own: 700, programs: { a: 1024 } }, []],
  ['the newest thread, and not an ordinary render', { own: 1700, programs: { a: 60 }, threads: ['x', 'y'] }, ['y']],
  ['no last thread, so that one always finishes', { own: 1600, programs: {}, threads: ['x'] }, []],
  ['nothing, outside a container', { own: 9000, programs: { a: 900 }, threads: ['x', 'y'], limit: Infinity }, []],
])('a worker stops %s', (_name, { own, programs, threads = [], limit = 2048 }, expected) => {
  const sizes = new Map(Object.entries(programs).map(([name, size]) => [name, size * MIB]));
  const use = { own: own * MIB, limit: limit * MIB };
  expect([programToStop(sizes, 1024 * MIB, use), threadToStop(threads, use)].filter(Boolean)).toEqual(expected);
});
