import { expect, test } from 'vitest';
import { restoringPlan } from '../../src/fleet/restore.js';

test.each([
  [1, { certain: [], likely: [] }, undefined],
  [1, { certain: [], likely: ['x'] }, 'Progressing'],
  [1, { certain: ['x'], likely: [] }, 'Progressing'],
  [11, { certain: [], likely: ['x'] }, undefined],
  [11, { certain: ['x'], likely: [] }, 'Halted'],
])('%i minutes after its restore, a set that lacks %j is %s', (minutes, awaited, phase) => {
  expect(restoringPlan({ name: 's', ageMs: minutes * 60_000 }, awaited, 0)?.status.phase).toBe(phase);
});
