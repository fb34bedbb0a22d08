// Holds the sandbox's simulated kubelet to the real one. Each pod has a script for the real kubelet, and annotations that
// ask the simulator for the same.
import { createInterface } from 'node:readline';
import { isDeepStrictEqual } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { podProblem, podState } from '../../../src/health/pods/status.js';
import { stepPod } from '../../../src/sandbox/simulator/pod-lifecycle.js';
import { eventually, isReady } from '../support/addon.js';
import { kube } from '../support/cluster.js';
import { namespace, probeOf, RUN_OUT_OF_MEMORY, SERVE, STAY_UP, workload } from '../support/workloads.js';

const NAMESPACE = 'simulator';
const SIMULATED_MS = 10 * 60_000;
const GRACE_SECONDS = 5;

/** `until` is the state at which the real pod has shown all that the case is about. */
const CASES = {
  ready: { script: STAY_UP, until: { ready: true } },
  'slow-start': {
    script: `sleep 5; ${SERVE}; ${STAY_UP}`,
    readinessProbe: probeOf('version'),
    annotations: { 'ready-delay': '5s' },
    until: { ready: true },
  },
  'crash-loop': {
    script: 'sleep 4; exit 1',
    annotations: { 'crash-after': '4s' },
    until: { state: 'waiting CrashLoopBackOff' },
  },
  recovers: {
    script: `echo >>/data/starts; [ "$(wc -l </data/starts)" -gt 2 ] && ${STAY_UP}; sleep 4; exit 1`,
    annotations: { 'crash-after': '4s', crashes: '2' },
    until: { ready: true, restartCount: 2 },
  },
  'out-of-memory': {
    ...RUN_OUT_OF_MEMORY,
    annotations: { 'crash-after': '4s', 'crash-reason': 'OOMKilled' },
    until: { state: 'waiting CrashLoopBackOff' },
  },
  'no-image': { image: 'localhost/unpullable:1', until: { state: 'waiting ImagePullBackOff' } },
  'fails-for-good': {
    script: 'sleep 4; exit 1',
    pod: { restartPolicy: 'Never' },
    annotations: { 'crash-after': '4s' },
    until: { phase: 'Failed' },
  },
  // A container's first process ignores SIGTERM unless it handles it.
  'outlasts-grace-period': {
    script: STAY_UP,
    pod: { terminationGracePeriodSeconds: GRACE_SECONDS },
    annotations: { 'stop-delay': '1m' },
    isDeleted: true,
    until: { phase: 'Failed' },
  },
};

beforeAll(async () => {
  await kube.apply(namespace(NAMESPACE));
  await eventually(async () => expect(await kube.get('ServiceAccount', `${NAMESPACE}/default`)).toBeDefined());
});

test.concurrent.for(Object.keys(CASES))('the simulator has every state of the real pod %s, in order', async (name) => {
  const { annotations, until, isDeleted, ...options } = CASES[name];
  const { spec } = workload('Deployment', 'v1', { readinessProbe: undefined, ...options }).spec.template;
  // Without a start delay, the simulator leaves ContainerCreating out.
  const settings = Object.entries({ 'start-delay': '1s', ...annotations });
  const prefixed = Object.fromEntries(settings.map(([key, value]) => [`sandbox.fitout.dev/${key}`, value]));
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace: NAMESPACE, annotations: prefixed }, spec };

  const real = await realStates(pod, { until, isDeleted });
  expect(real.at(-1)).toMatchObject(until);
  // A busy kubelet can miss a short state, so the simulator's states that the real pod did not show are left out.
  const shown = simulatedStates(pod, isDeleted).filter((state) => real.some((one) => isDeepStrictEqual(one, state)));
  expect(shown).toEqual(real);
});

async function realStates(pod, { until, isDeleted }) {
  const { name } = pod.metadata;
  const query = { watch: true, resourceVersion: '0', fieldSelector: `metadata.name=${name}`, timeoutSeconds: 240 };
  const stream = await kube.client.stream({ path: `/api/v1/namespaces/${NAMESPACE}/pods`, query, timeoutMs: 250_000 });
  await kube.apply(pod);
  const states = [];
  const lines = createInterface(stream);
  for await (const line of lines) {
    const { type, object } = JSON.parse(line);
    if (type === 'ERROR') throw new Error(`The watch on pod ${name} failed: ${object.message}`);
    if (!object.status.containerStatuses || isAboutToEnd(object)) continue;
    const state = stateOf(object, Date.now());
    addIfNew(states, state);
    if (Object.entries(until).every(([field, value]) => state[field] === value)) break;
    if (isDeleted && state.ready && !state.deleted) await kube.delete('Pod', `${NAMESPACE}/${name}`);
  }
  // An open interface would throw the error that destroying its input emits.
  lines.close();
  stream.destroy();
  if (!isDeleted) await kube.delete('Pod', `${NAMESPACE}/${name}`);
  return states;
}

/** The real kubelet may report a container's last exit a moment before the pod's final phase. The simulator does not. */
function isAboutToEnd({ metadata, spec, status }) {
  const willRestart = spec.restartPolicy === 'Always' && !metadata.deletionTimestamp;
  return (
    !willRestart && !['Failed', 'Succeeded'].includes(status.phase) && status.containerStatuses[0].state.terminated
  );
}

function simulatedStates(manifest, isDeleted) {
  const pod = { ...manifest, metadata: { ...manifest.metadata, uid: '1' }, status: { phase: 'Pending' } };
  const states = [];
  let runtime;
  for (let now = Date.now(), end = now + SIMULATED_MS; now < end;) {
    const step = stepPod(pod, runtime, now);
    ({ status: pod.status, runtime } = step);
    addIfNew(states, stateOf(pod, now));
    if (isDeleted && isReady(pod) && !pod.metadata.deletionTimestamp) {
      pod.metadata.deletionTimestamp = new Date(now).toISOString();
      pod.metadata.deletionGracePeriodSeconds = GRACE_SECONDS;
    } else {
      now = step.nextAt;
    }
  }
  return states;
}

/** The fields that the health rules read, and what those rules make of them. */
function stateOf(pod, now) {
  const [container] = pod.status.containerStatuses;
  return {
    phase: pod.status.phase,
    deleted: Boolean(pod.metadata.deletionTimestamp),
    ready: isReady(pod),
    containerReady: container.ready,
    restartCount: container.restartCount,
    state: describe(container.state),
    lastState: describe(container.lastState),
    podState: podState(pod, 0, now),
    problem: podProblem(pod, now),
  };
}

function describe({ waiting, running, terminated } = {}) {
  // The real kubelet alternates between these two reasons, and the simulator gives only the second.
  if (waiting) return `waiting ${waiting.reason.replace('ErrImagePull', 'ImagePullBackOff')}`;
  if (running) return `running${running.startedAt ? '' : ' with no time'}`;
  if (!terminated) return 'none';
  const { reason, exitCode, startedAt, finishedAt } = terminated;
  return `terminated ${reason} ${exitCode}${startedAt && finishedAt ? '' : ' with no times'}`;
}

function addIfNew(states, state) {
  if (!isDeepStrictEqual(states.at(-1), state)) states.push(state);
}
