// Installs Temporal, a Git server and Fitout's chart into the cluster.
import { join } from 'node:path';
import { helm, images, kube, kubectl, SERVERS } from './cluster.js';
import { gitServer } from './git.js';
import { inNamespace, namespace, service, workload } from './workloads.js';

const CHART = join(import.meta.dirname, '../../../deploy/chart');

export default async function setup() {
  if (await kube.get('CustomResourceDefinition', 'addons.fitout.dev')) {
    throw new Error('The cluster already has Fitout. These tests need a new cluster that can be thrown away.');
  }
  const [, repository, tag] = /^([^@]+):([\w.-]+)$/.exec(images.fitout) ?? [];
  if (!tag) throw new Error(`FITOUT_REAL_IMAGE must be REPOSITORY:TAG, not ${images.fitout}.`);

  try {
    await kube.apply(namespace(SERVERS), ...inNamespace(SERVERS, [...temporalServer(), ...gitServer()]));
    await kubectl(['wait', `--namespace=${SERVERS}`, 'deploy', '--all', '--for=condition=Available', '--timeout=5m']);
    await helm([
      ...['install', 'fitout', CHART, '--namespace=fitout-system', '--create-namespace', '--wait', '--timeout=5m'],
      `--set-string=image.repository=${repository},image.tag=${tag},temporal.address=temporal.${SERVERS}:7233`,
    ]);
  } catch (cause) {
    throw new Error(`${cause.message}\n${await kubectl(['get', 'pods,events', '--all-namespaces'])}`, { cause });
  }
}

function temporalServer() {
  const command = [
    ...['temporal', 'server', 'start-dev', '--headless', '--ip=0.0.0.0'],
    '--dynamic-config-value=frontend.enableServerVersionCheck=false',
  ];
  // The server does not start without a user name, and an image may have no /etc/passwd.
  const env = [
    { name: 'USER', value: 'temporal' },
    { name: 'TEMPORAL_VERSION_CHECK_DISABLED', value: 'true' },
  ];
  const readinessProbe = { tcpSocket: { port: 7233 }, periodSeconds: 1, timeoutSeconds: 10 };
  // The Service's name would give the pod TEMPORAL_* variables, which the program takes for its flags.
  const pod = { enableServiceLinks: false };
  const container = { image: images.temporal, command, env, readinessProbe };
  return [workload('Deployment', 'v1', { name: 'temporal', pod, ...container }), service('temporal', 7233)];
}
