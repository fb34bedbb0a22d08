// Decides whether this machine can host a node. It runs before anything else, and is the only source of a skip.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, readFileSync } from 'node:fs';
import { ownCgroups } from './cgroups.js';
import { findSystemProgram, SYSTEM_PROGRAMS } from './programs.js';

const CONTROLLERS = ['cpu', 'cpuacct', 'cpuset', 'memory', 'pids', 'freezer', 'devices'];

/** What the node needs of the kernel, each with a command that tries it in namespaces that are then thrown away. */
const KERNEL_FEATURES = {
  'new namespaces': 'true',
  'a sysfs mount': 'mount -t sysfs sysfs /sys',
  'a cgroup mount': 'mount -t cgroup -o memory cgroup /run',
  'an overlay mount':
    'mount -t tmpfs tmpfs /run && cd /run && mkdir l u w m && ' +
    'mount -t overlay -o lowerdir=l,upperdir=u,workdir=w overlay m',
  'a bridge and a veth pair': 'ip link add br0 type bridge && ip link add veth0 type veth peer name veth1',
  'NAT rules': 'iptables -t nat -A POSTROUTING -m comment --comment probe -j MASQUERADE',
};

/** How those commands report a refusal or a missing feature. Any other error is a failure, and never a skip. */
const REFUSAL =
  /not permitted|permission denied|not supported|no space left|unknown (filesystem|device) type|does not exist/i;

/** Returns the reason why the machine cannot host a node, or `undefined` if it can. */
export function whyUnsupported() {
  if (process.platform !== 'linux' || process.arch !== 'x64') return 'a real node needs Linux on x64';
  if (process.getuid() !== 0) return 'a real node needs root';
  return missingPrograms() ?? unusableCgroups() ?? narrowUidRange() ?? refusedFeature();
}

function missingPrograms() {
  const missing = Object.keys(SYSTEM_PROGRAMS).filter((name) => !findSystemProgram(name));
  const packages = [...new Set(missing.map((name) => SYSTEM_PROGRAMS[name]))];
  if (packages.length > 0) return `these Debian packages are missing: ${packages.join(' ')}`;
}

function unusableCgroups() {
  const cgroups = ownCgroups();
  // Under cgroup v2 a child gets controllers only if its parent is changed, and the rig changes no existing cgroup.
  const lacking = CONTROLLERS.filter((name) => !cgroups.some(({ controllers }) => controllers.includes(name)));
  if (lacking.length > 0) return `these cgroup v1 controllers are not mounted: ${lacking.join(', ')}`;
  for (const { dir } of cgroups) {
    try {
      accessSync(dir, constants.W_OK);
    } catch (error) {
      return `a cgroup cannot be made under ${dir} (${error.code})`;
    }
  }
}

function narrowUidRange() {
  if (/^\s*0\s+0\s+4294967295\s*$/.test(readFileSync('/proc/self/uid_map', 'utf8'))) return undefined;
  return 'this process is in a user namespace, which has no ids to spare for the node';
}

function refusedFeature() {
  const namespaces = ['--map-root-user', '--net', '--mount', '--cgroup', '--uts', '--ipc', '--pid', '--fork'];
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  for (const [feature, command] of Object.entries(KERNEL_FEATURES)) {
    const { status, stderr } = spawnSync('unshare', [...namespaces, '--mount-proc', 'sh', '-c', command], { env });
    if (status === 0) continue;
    const message = String(stderr).trim();
    if (REFUSAL.test(message)) return `the kernel refuses ${feature} (${message})`;
    throw new Error(`Could not find out whether the kernel allows ${feature}: ${message}`);
  }
}
