import { z } from 'zod';
import type { Builtin } from '../../render/index.js';
import { LOG_AGENT } from './definitions.js';
import { LOG_AGENT_RULES } from './rbac.js';
import {
  commonValues,
  hostPath,
  image,
  resources,
  settingsFor,
  type OperatorSettings,
  type Settings,
} from './values.js';
import { workloadObjects } from './workload.js';

const NAME = LOG_AGENT.builtin;
/** TKEStack's API server browses log files through this port on the node's address. */
const FILE_PORT = 31139;
const HOST_ROOT = '/rootfs';
const STATE_MOUNT = '/var/log/td-agent';
/** Where TKEStack's own DaemonSet keeps the agent's read positions and unsent logs. Cleaning /tmp would lose them. */
const OLD_STATE = '/tmp/ccs-log-collector';
/** Copies $1 into $2, once. Without the old state, every log would be sent again and the unsent ones lost. */
const COPY_STATE_SCRIPT =
  '[ -e "$2/.carried-over" ] || { { [ ! -d "$1" ] || cp -a "$1/." "$2"; } && : >"$2/.carried-over"; }';
/** The kubelet's log directories, for any runtime. With Docker they hold only links into Docker's own directories. */
const POD_LOGS = ['/var/log/pods', '/var/log/containers'];
const DOCKER_LOGS = ['/var/lib/docker/containers', '/data/docker', '/opt/docker'];
const RESOURCES = { requests: { cpu: '300m', memory: '250M' }, limits: { cpu: '500m', memory: '512M' } };

const images = z.strictObject({ logagent: image, file: image });
const schema = z.strictObject({
  ...commonValues,
  versions: z.record(z.string(), images).optional(),
  resources: z.strictObject({ logagent: resources.optional(), file: resources.optional() }).optional(),
  logDirectories: z.array(hostPath).optional(),
  stateDirectory: hostPath.optional(),
  dockerSocket: hostPath.optional(),
  filePort: z.int().min(1).max(65535).optional(),
  hostNetwork: z.boolean().optional(),
  privileged: z.boolean().optional(),
});
const versions = { 'v1.0.0': { logagent: 'log-agent:v1.2.0', file: 'log-file:v1.2.0' } };

type Values = z.output<typeof schema>;
type Images = z.output<typeof images>;

interface Mount {
  name: string;
  path: string;
  mountPath: string;
  readOnly: boolean;
}

export function logAgent(operator: OperatorSettings): Builtin {
  return {
    name: NAME,
    async resolve(request, context) {
      const settings = await settingsFor({ name: NAME, schema, versions }, operator, request, context);
      const objects = workloadObjects({
        kind: 'DaemonSet',
        name: NAME,
        namespace: request.targetNamespace,
        rules: [...LOG_AGENT_RULES, ...settings.extraRules],
        extraTolerations: settings.extraTolerations,
        spec: { updateStrategy: { type: 'RollingUpdate' } },
        pod: podOf(settings),
      });
      return { fingerprint: objects, objects };
    },
  };
}

function podOf({ values, images }: Settings<Values, Images>): object {
  const { filePort = FILE_PORT, hostNetwork = false, privileged = false } = values;
  const { root, state, shared, logs } = mountsOf(values);
  const container = (name: keyof Images, mounts: Mount[]) => ({
    name,
    image: images[name],
    env: [
      { name: 'HOST_ROOTFS', value: HOST_ROOT },
      { name: 'K8S_NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    ],
    resources: values.resources?.[name] ?? RESOURCES,
    securityContext: privileged
      ? { privileged: name === 'logagent', capabilities: { add: ['SYS_ADMIN'] } }
      : { privileged: false, allowPrivilegeEscalation: false },
    // Mount propagation makes the volumes of pods that start later visible under these mounts.
    volumeMounts: mounts.map(({ path, ...mount }) => ({ ...mount, mountPropagation: 'HostToContainer' })),
  });
  const copyState = {
    ...container('logagent', [root, state]),
    name: 'carry-over-state',
    // The requests are small, because a pod reserves at least as much as its init container requests.
    resources: { requests: { cpu: '10m', memory: '32M' }, limits: RESOURCES.limits },
    command: ['sh', '-c', COPY_STATE_SCRIPT, 'sh', HOST_ROOT + OLD_STATE, STATE_MOUNT],
  };
  const all = [root, state, ...shared, ...logs];
  return {
    hostNetwork,
    dnsPolicy: hostNetwork ? 'ClusterFirstWithHostNet' : 'ClusterFirst',
    ...(state.path !== OLD_STATE && { initContainers: [copyState] }),
    containers: [
      container('logagent', all),
      { ...container('file', [root, ...shared]), ports: [{ containerPort: filePort, hostPort: filePort }] },
    ],
    volumes: all.map(({ name, path }) => ({ name, hostPath: { path } })),
  };
}

function mountsOf(values: Values): { root: Mount; state: Mount; shared: Mount[]; logs: Mount[] } {
  const { dockerSocket, logDirectories = DOCKER_LOGS, stateDirectory = '/var/lib/logagent' } = values;
  const readOnlyMount = (name: string, path: string, mountPath = path) => ({ name, path, mountPath, readOnly: true });
  return {
    root: readOnlyMount('rootfs', '/', HOST_ROOT),
    state: { name: 'tdagent', path: stateDirectory, mountPath: STATE_MOUNT, readOnly: false },
    shared: [
      readOnlyMount('localtime', '/etc/localtime'),
      ...(dockerSocket ? [readOnlyMount('sock', dockerSocket, '/var/run/docker.sock')] : []),
    ],
    logs: [...new Set([...POD_LOGS, ...logDirectories])].map((path, index) => readOnlyMount(`logs-${index}`, path)),
  };
}
