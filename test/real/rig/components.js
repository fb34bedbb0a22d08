// The flags and configuration files of the cluster's programs. They all run inside the node's namespaces.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { NETWORK, NODE_NAME } from './namespaces.js';

export const API_SERVER = `https://${NETWORK.nodeIp}:6443`;
export const CONTAINERD_SOCKET = '/run/containerd/containerd.sock';
const ETCD = 'http://127.0.0.1:2379';

export function etcd({ files }) {
  return [
    'etcd',
    `--data-dir=${files.etcdData}`,
    `--listen-client-urls=${ETCD}`,
    `--advertise-client-urls=${ETCD}`,
    '--unsafe-no-fsync',
  ];
}

/** The certificate that kube-apiserver signs for itself names the node, its Service's address and its DNS names. */
export function apiServer({ files }) {
  return [
    'kube-apiserver',
    `--etcd-servers=${ETCD}`,
    `--bind-address=${NETWORK.nodeIp}`,
    `--advertise-address=${NETWORK.nodeIp}`,
    `--cert-dir=${files.certificateDir}`,
    `--token-auth-file=${files.tokens}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${files.serviceAccountKey}`,
    `--service-account-signing-key-file=${files.serviceAccountKey}`,
    `--service-cluster-ip-range=${NETWORK.services}`,
    '--kubelet-preferred-address-types=InternalIP',
  ];
}

export function controllerManager({ files }) {
  return [
    'kube-controller-manager',
    ...clientFlags(files),
    `--root-ca-file=${files.certificate}`,
    `--service-account-private-key-file=${files.serviceAccountKey}`,
    `--flex-volume-plugin-dir=${files.volumePlugins}`,
  ];
}

export function scheduler({ files }) {
  return ['kube-scheduler', ...clientFlags(files)];
}

function clientFlags(files) {
  return [`--kubeconfig=${files.kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
}

export function containerd({ dir, pauseImage }) {
  const cniConfig = writeConfig(dir, 'cni/10-bridge.conflist', {
    cniVersion: '1.0.0',
    name: 'pods',
    plugins: [
      {
        type: 'bridge',
        bridge: NETWORK.bridge,
        isGateway: true,
        hairpinMode: true,
        ipam: { type: 'host-local', subnet: NETWORK.pods, routes: [{ dst: NETWORK.services }] },
      },
    ],
  });
  const config = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${pauseImage}"
  # A user namespace may not lower an OOM score or load an AppArmor profile.
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "${dirname(cniConfig)}"
`;
  return ['containerd', `--config=${writeConfig(dir, 'containerd.toml', config)}`];
}

export function kubelet({ dir, files }) {
  const config = writeConfig(dir, 'kubelet.json', {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    // Under this gate the kubelet goes on without the kernel's tunables, which it may not set.
    featureGates: { KubeletInUserNamespace: true },
    containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
    cgroupDriver: 'cgroupfs',
    failCgroupV1: false,
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    clusterDNS: [NETWORK.nodeIp],
    clusterDomain: 'cluster.local',
    resolvConf: '',
    volumePluginDir: files.volumePlugins,
    // The disk is the machine's. However full it is, no image or pod may be removed, since none could be pulled again.
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '100Mi' },
    // Only the node's own network reaches the kubelet.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
  });
  return [
    'kubelet',
    `--config=${config}`,
    `--kubeconfig=${files.kubeconfig}`,
    `--hostname-override=${NODE_NAME}`,
    `--node-ip=${NETWORK.nodeIp}`,
  ];
}

export function kubeProxy({ dir, files }) {
  const config = writeConfig(dir, 'kube-proxy.json', {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    clientConnection: { kubeconfig: files.kubeconfig },
    mode: 'iptables',
    // Masquerading sends a pod's replies back through the node, whether or not bridged traffic passes iptables.
    iptables: { masqueradeAll: true, localhostNodePorts: false },
    // Zero leaves the kernel's settings as they are.
    conntrack: { maxPerCore: 0, min: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
  });
  return ['kube-proxy', `--config=${config}`];
}

/** It knows the cluster's names and forwards nothing. */
export function coreDns({ dir, files }) {
  const config = `.:53 {
  bind ${NETWORK.nodeIp}
  errors
  kubernetes cluster.local {
    kubeconfig ${files.kubeconfig} ${NODE_NAME}
  }
}
`;
  return ['coredns', '-conf', writeConfig(dir, 'Corefile', config)];
}

function writeConfig(dir, name, content) {
  const file = join(dir, 'config', name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return file;
}
