// Manifests of workloads that run shell scripts in busybox.
import { images } from './cluster.js';

export const KINDS = ['Deployment', 'DaemonSet'];

/** Shell that serves the pod's version at `/version`, in the background. */
export const SERVE = 'echo "$VERSION" >/data/version; httpd -p 8080 -h /data';
export const STAY_UP = 'exec sleep 86400';

/**
 * Options for a container that the kernel kills for its memory after 3 seconds. The shell outlives the process that is
 * killed by a second, because containerd can miss the cause if the container ends at the same moment.
 */
export const RUN_OUT_OF_MEMORY = {
  script: 'sleep 3; tail /dev/zero; sleep 1; exit 137',
  resources: { limits: { memory: '32Mi' } },
};

/** Passes while the file is served. Its timeout is long so that a busy machine does not fail it. */
export function probeOf(file) {
  return { httpGet: { path: `/${file}`, port: 8080 }, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1 };
}

/**
 * A workload named `app` with one container, which by default serves its version and stays Ready.
 * `/data` outlasts the container's restarts. Other options are fields of the container.
 */
export function workload(kind, version, { script = `${SERVE}; ${STAY_UP}`, name = 'app', pod, ...container } = {}) {
  const labels = { app: name };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name },
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels: { ...labels, version } },
        spec: {
          terminationGracePeriodSeconds: 1,
          volumes: [{ name: 'data', emptyDir: {} }],
          containers: [
            {
              name: 'app',
              image: images.busybox,
              imagePullPolicy: 'IfNotPresent',
              command: ['sh', '-c', script],
              env: [{ name: 'VERSION', value: version }],
              volumeMounts: [{ name: 'data', mountPath: '/data' }],
              readinessProbe: probeOf('version'),
              ...container,
            },
          ],
          ...pod,
        },
      },
    },
  };
}

export function service(name, port, { app = name, targetPort = port } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: { selector: { app }, ports: [{ port, targetPort }] },
  };
}

export function inNamespace(namespace, objects) {
  return objects.map((object) => ({ ...object, metadata: { ...object.metadata, namespace } }));
}

export function namespace(name) {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
}

export function toYaml(objects) {
  return objects.map((object) => JSON.stringify(object)).join('\n---\n');
}
