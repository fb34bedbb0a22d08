import { expect, test } from 'vitest';
import { validateChecks } from '../../src/health/rules/cel.js';
import { condition, custom, deployment, judgeOne, object } from '../support/health-objects.js';

const check = (ready: string, failed?: string) => ({ apiVersion: 'example.com/v2', kind: 'Widget', ready, failed });
const widget = custom({
  members: 3,
  load: 0.5,
  token: 'hunter2',
  byName: { constructor: 1 },
  conditions: [condition('Ready', 'False'), condition('Synced', 'True')],
});

test.each([
  ['replaces the built-in rule', check("status.conditions.exists(c, c.type == 'Synced')"), 'Healthy'],
  ['sees integers as ints', check('status.members - 1 == 2 && status.members in [3] && status.load < 1'), 'Healthy'],
  ['sees self and metadata', check("self.kind == 'Widget' && metadata.generation == 2"), 'Healthy'],
  ['can test for a field', check('!has(self.spec) && has(status.load) && status.?x.orValue(0) == 0'), 'Healthy'],
  ['can read any key', check('status.byName.constructor == 1'), 'Healthy'],
  ['waits while false', check('status.members > 3'), 'Progressing'],
  ['waits for an absent field', check("status.phase == 'Up'"), 'Progressing'],
  ['waits for an absent top-level field', check('spec.size == 1'), 'Progressing'],
  ['does not quote a value used as a key', check('status.byName[status.token] == 1'), 'Progressing'],
  ['does not quote a value used as a pattern', check("'a'.matches('(' + status.token)"), 'Progressing'],
  ['evaluates failed before ready', check('true', 'status.members == 3'), 'HealthCheckFailed'],
  ['evaluates ready when failed is false', check('true', 'false'), 'Healthy'],
  ['waits when failed cannot be evaluated', check('true', 'status.broken'), 'Progressing'],
  ['must return a boolean', check('status.token'), 'InvalidHealthCheck'],
  ['leaves other groups alone', { ...check('true'), apiVersion: 'other.com/v1' }, 'Progressing'],
])('a check %s', (_name, given, reason) => {
  const health = judgeOne(widget, {}, [given]);
  expect(health.reason).toBe(reason);
  expect(health.message).not.toContain('hunter2');
});

test('a check names the field that it lacks', () => {
  expect(judgeOne(custom(), {}, [check('status.up')]).message).toBe(
    'Widget ns/web: the check `status.up` cannot be evaluated yet: `status` is absent',
  );
});

test('a check does not pass on a stale status', () => {
  expect(judgeOne(custom({ observedGeneration: 1 }), {}, [check('true')]).reason).toBe('Progressing');
});

test('every check for a kind must pass', () => {
  expect(judgeOne(widget, {}, [check('true'), check('false')]).healthy).toBe(false);
});

test('checks apply to built-in kinds', () => {
  const checks = [
    { apiVersion: 'v1', kind: 'ConfigMap', ready: "data.state == 'done'" },
    { apiVersion: 'apps/v1', kind: 'Deployment', ready: 'status.availableReplicas > 0' },
  ];
  expect(judgeOne(object('v1', 'ConfigMap', { data: { state: 'busy' } }), {}, checks).healthy).toBe(false);
  expect(judgeOne(deployment({ availableReplicas: 1 }), {}, checks).healthy).toBe(true);
});

test.each([
  ['bad syntax', check('status.a =='), 'ready'],
  ['an empty expression', check(''), 'ready'],
  ['an unknown function', check('true', 'status.a.nope()'), 'failed'],
])('validation refuses %s', (_name, bad, field) => {
  expect(() => validateChecks([check('status.a == 1', 'has(status.b)'), bad])).toThrow(
    expect.objectContaining({
      faultClass: 'invalid',
      reason: 'InvalidSpec',
      message: expect.stringContaining(`spec.health.checks[1].${field}: `),
    }),
  );
});
