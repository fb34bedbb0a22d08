import { expect, test } from 'vitest';
import { eventually, RealAddon, versions } from '../support/addon.js';
import { exec, fitout, kube, SERVERS } from '../support/cluster.js';
import { publish } from '../support/git.js';
import { service, toYaml, workload } from '../support/workloads.js';

/** What the addon's Service answers, asked from a pod in another namespace. */
function served(addon) {
  return exec(SERVERS, 'deploy/temporal', [
    'timeout',
    '5',
    'wget',
    '-q',
    '-O-',
    `http://app.${addon.name}:8080/version`,
  ]);
}

test.concurrent('doctor finds nothing wrong from inside the image', () =>
  // Temporal lists a new worker only after its first poll.
  eventually(async () => {
    const { code, stdout, stderr } = await fitout(['doctor']);
    expect(code, stdout + stderr).toBe(0);
    for (const program of ['helm', 'kustomize', 'git']) expect(stdout).toContain(program);
  }),
);

test.concurrent('an addon is installed, upgraded by a Temporal signal and uninstalled', async (context) => {
  const objects = (version) => [workload('Deployment', version), service('app', 8080)];
  const source = await versions('lifecycle', { v1: objects('v1'), v2: objects('v2') });
  const addon = await RealAddon.install(context, 'lifecycle', { source });
  await eventually(async () => expect(await served(addon)).toBe('v1\n'));

  await addon.signal('upgrade', '--input', '"v2"');
  await addon.passes('v2');
  const [pod] = await addon.runsOnly('v2');
  await eventually(async () => expect(await served(addon)).toBe('v2\n'));
  await addon.reaches('Running', { workloads: [{ name: 'app', pods: { available: [pod.metadata.name] } }] });

  await addon.remove();
  for (const kind of ['Deployment', 'Service']) expect(await kube.list(kind, addon.name)).toEqual([]);
  await eventually(async () => expect(await kube.list('Pod', addon.name)).toEqual([]));
  await eventually(async () => expect(await addon.records()).toEqual([]));
});

test.concurrent("a kustomization is fetched and built by the image's git and Kustomize", async (context) => {
  const files = (version) => ({
    'kustomization.yaml': toYaml([{ resources: ['app.yaml'], commonAnnotations: { tag: version } }]),
    'app.yaml': toYaml([workload('Deployment', version), service('app', 8080)]),
  });
  await publish('kustomization', 'v1', files('v1'));
  const source = await publish('kustomization', 'v2', files('v2'));
  const addon = await RealAddon.install(context, 'git', { source });
  expect(await addon.runsOnly('v1')).toMatchObject([{ metadata: { annotations: { tag: 'v1' } } }]);

  await addon.patch({ version: 'v2' });
  await addon.passes('v2');
  expect(await addon.runsOnly('v2')).toMatchObject([{ metadata: { annotations: { tag: 'v2' } } }]);
  await eventually(async () => expect(await served(addon)).toBe('v2\n'));
});
