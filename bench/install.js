// Installs, by each tool, timed until the tool knows that the pods are ready.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { START_DELAY_ANNOTATION } from '../dist/sandbox/simulator/annotations.js';
import { costsOf, profiled } from './profile.js';
import { FITOUT_API, isReady, median, onStage, seconds } from './stage.js';
import { addonOf, manifestsOf, NAMESPACE, objectsOf, publishChart } from './workload.js';

const PATHS = {
  ServiceAccount: `/api/v1/namespaces/${NAMESPACE}/serviceaccounts`,
  ClusterRoleBinding: '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings',
  Deployment: `/apis/apps/v1/namespaces/${NAMESPACE}/deployments`,
};
export const DEPLOYMENTS = PATHS.Deployment;

export const namesOf = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

function runner({ cluster, dir }, program) {
  const env = { PATH: process.env.PATH, HOME: dir, KUBECONFIG: cluster.kubeconfigPath };
  return (...args) => promisify(execFile)(program, [...args, '--namespace', NAMESPACE], { env });
}

/** The resources are created ten at a time, and the operator then goes at its own pace. */
export function fitout(stage, specOf = () => undefined) {
  const limit = pLimit(10);
  return async (name) => {
    await limit(() => stage.create(`${FITOUT_API}/addons`, addonOf(name, specOf(name))));
    await stage.addons.until(name, isReady);
  };
}

const tenAtATime = (install) => {
  const limit = pLimit(10);
  return (name) => limit(install, name);
};

/** Each gives a function that installs one addon. */
const TOOLS = {
  async floor(stage) {
    const deployments = await stage.mirror(DEPLOYMENTS);
    const apply = tenAtATime(async (name) => {
      for (const body of objectsOf(name)) {
        const request = { path: `${PATHS[body.kind]}/${name}`, query: { fieldManager: 'floor' }, body };
        await stage.client.request({ method: 'PATCH', contentType: 'application/apply-patch+yaml', ...request });
      }
    });
    return (name) => apply(name).then(() => deployments.until(name, ({ status }) => status.availableReplicas === 1));
  },
  kubectl(stage) {
    const kubectl = runner(stage, stage.programs.kubectl);
    return tenAtATime(async (name) => {
      writeFileSync(join(stage.dir, `${name}.yaml`), manifestsOf(name));
      await kubectl('apply', '-f', join(stage.dir, `${name}.yaml`));
      await kubectl('rollout', 'status', `deployment/${name}`);
    });
  },
  async helm(stage) {
    const { archive } = await publishChart(stage);
    return tenAtATime((name) => runner(stage, stage.programs.helm)('upgrade', '--install', '--wait', name, archive));
  },
  inline: (stage) => fitout(stage),
  async chart(stage) {
    const { url } = await publishChart(stage);
    return fitout(stage, () => ({ source: { helm: { repository: url, chart: 'addon' } } }));
  },
};

/** After five installs to warm up: the median of eleven single installs, and then a hundred together. */
export async function install(tools = Object.keys(TOOLS)) {
  const results = {};
  for (const tool of tools) {
    await onStage({ operator: tool === 'inline' || tool === 'chart' }, async (stage) => {
      const installOne = await TOOLS[tool](stage);
      for (const name of namesOf('warm', 5)) await installOne(name);
      const singles = [];
      for (const name of namesOf('single', 11)) {
        await sleep(200);
        singles.push(await seconds(() => installOne(name)));
      }
      results[`one addon, ${tool} (ms)`] = median(singles) * 1000;
      Object.assign(results, await hundred(stage, tool, installOne));
    });
  }
  return results;
}

/** Pods that take three seconds, as real ones do, are not ready when the apply ends, so a health check follows. */
export function slowPods() {
  return onStage({ operator: true }, async (stage) => {
    const installOne = fitout(stage, (name) => {
      const objects = objectsOf(name);
      objects.at(-1).spec.template.metadata.annotations = { [START_DELAY_ANNOTATION]: '3s' };
      return { source: { inline: objects.map((object) => JSON.stringify(object)).join('\n---\n') } };
    });
    await Promise.all(namesOf('warm', 16).map(installOne));
    return hundred(stage, 'slow pods', installOne);
  });
}

async function hundred(stage, label, installOne) {
  const profile = await profiled(stage, () => Promise.all(namesOf('addon', 100).map(installOne)));
  return { [`100 addons, ${label} (s)`]: profile.seconds, ...costsOf(`100 addons, ${label}`, profile, 100) };
}
