import { describe, expect, test } from 'vitest';
import { refOf } from '../../src/api/object.js';
import { settle } from '../../src/apply/settle.js';
import { judgeAlone } from '../../src/health/rules.js';

const object = (apiVersion, kind, status, generation = 1) => ({
  apiVersion,
  kind,
  metadata: { name: 'a', namespace: 'n', uid: kind, generation },
  spec: { replicas: 1 },
  status,
});
const UP = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
const deployment = (counts, generation = 1) =>
  object('apps/v1', 'Deployment', { observedGeneration: generation, ...counts }, generation);
const widget = (status) => object('example.com/v1', 'Widget', status);
const BROKEN = { conditions: [{ type: 'Ready', status: 'False' }] };

describe.concurrent('an apply that waits for its Deployment', () => {
  test.each([
    ['finds all healthy once the pods are', { Deployment: deployment(UP), Widget: widget() }, true],
    ['gives up on slow pods', { Deployment: deployment({}), Widget: widget() }, false],
    ['sees what has broken meanwhile', { Deployment: deployment(UP), Widget: widget(BROKEN) }, false],
    ['does not pass what it cannot read again', { Deployment: deployment(UP) }, false],
    ["does not take someone's later edit for its own", { Deployment: deployment(UP, 2), Widget: widget() }, false],
  ])('%s', async (_name, later, healthy) => {
    const written = [deployment({}), widget()].map((live) => {
      const resource = { apiVersion: live.apiVersion, kind: live.kind, plural: live.kind, namespaced: true };
      return { live, change: { action: 'create', item: { ref: refOf(live), resource } } };
    });
    const client = { get: async (path) => later[path.split('/').at(-2)] };
    const seen = await settle({ client, policy: { health: { checks: [] } } }, written);
    expect(seen.every(({ live }) => judgeAlone(live).state === 'healthy')).toBe(healthy);
  });
});
