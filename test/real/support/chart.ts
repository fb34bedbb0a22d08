import { images } from './cluster.js';
import { publish } from './git.js';
import { toYaml } from './workloads.js';

/** Puts a chart for each version on the Git server, and returns the source that reads them. */
export async function chartVersions(name, objectsByVersion) {
  let source;
  for (const [version, objects] of Object.entries(objectsByVersion)) {
    source = await publish(name, version, {
      'Chart.yaml': toYaml([{ apiVersion: 'v2', name, version: `${version.slice(1)}.0.0` }]),
      'templates/all.yaml': toYaml(objects),
    });
  }
  return source;
}

/** A Job that runs a shell script once, as a Helm hook for the given events. */
export function hookJob(name, events, script) {
  const container = {
    name: 'hook',
    image: images.busybox,
    imagePullPolicy: 'IfNotPresent',
    command: ['sh', '-ec', script],
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, annotations: { 'helm.sh/hook': events } },
    spec: {
      backoffLimit: 0,
      template: { spec: { restartPolicy: 'Never', terminationGracePeriodSeconds: 1, containers: [container] } },
    },
  };
}
