// Keeps the node apart from the machine: its own user, network, mount, cgroup, pid, uts and ipc namespaces.
import { chownSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCgroup } from './cgroups.js';
import { runCommand } from './command.js';

/** The machine's id for the node's root. It is above the ranges that useradd and systemd hand out. */
export const ROOT_ID = 1_900_000_000;
const ID_COUNT = 65_536;

export const NODE_NAME = 'real-node';
export const NETWORK = { bridge: 'cni0', nodeIp: '10.244.0.1', pods: '10.244.0.0/24', services: '10.96.0.0/16' };

/** Process 1 of the pid namespace. Bash reaps orphans while it waits, and the kernel kills the rest when it ends. */
const INIT = 'echo started; while :; do sleep 86400; done';

/**
 * Creates the namespaces, held by processes in `servers`. `enter` turns a command into one that runs inside them as
 * their root, and `enterNetwork` into one that only shares their network.
 */
export async function createNamespaces({ programs, servers, dir, cgroups, logFile }) {
  for (const cgroup of cgroups) createCgroup(cgroup, ROOT_ID);
  const joinCgroups = cgroups.map((cgroup) => `echo $$ >'${cgroup.dir}/cgroup.procs'`).join(' && ');
  const inCgroups = (command) => ['/bin/sh', '-c', `${joinCgroups} && exec "$@"`, 'sh', ...command];
  const hold = async (name, command) => {
    const pidFile = join(dir, `${name}.pid`);
    const args = ['-c', 'echo $$ >"$0" && exec "$@"', pidFile, ...command];
    await servers.start({ name, program: '/bin/sh', args, isReady: (log) => log.includes('started') });
    return readFileSync(pidFile, 'utf8').trim();
  };

  // The user namespace comes first and alone, because its ids must be mapped from outside before its root can act.
  const user = await hold('user-namespace', [programs.unshare, '--user', 'bash', '-c', INIT]);
  for (const map of ['uid_map', 'gid_map']) writeFileSync(`/proc/${user}/${map}`, `0 ${ROOT_ID} ${ID_COUNT}`);
  const others = ['--net', '--mount', '--cgroup', '--uts', '--ipc', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const holder = await hold(
    'namespaces',
    inCgroups([programs.nsenter, `--target=${user}`, '--user', programs.unshare, ...others, 'bash', '-c', INIT]),
  );

  // The holder is in every namespace but the pid namespace, which only its children are in.
  const target = [`--target=${holder}`, `--pid=/proc/${holder}/ns/pid_for_children`];
  const all = ['--user', '--net', '--mount', '--cgroup', '--uts', '--ipc'];
  const enter = (command) => inCgroups([programs.nsenter, ...target, ...all, ...command]);
  const enterNetwork = (command) => [programs.nsenter, `--target=${holder}`, '--net', ...command];

  const env = { PATH: '/usr/sbin:/usr/bin:/sbin:/bin' };
  await runCommand('Setting up the namespaces', enter(['sh', '-euc', setUpScript(dir, cgroups)]), { logFile, env });
  return { enter, enterNetwork };
}

/** Gives the node its own mounts, and a network with no default route and no link to the machine. */
function setUpScript(dir, cgroups) {
  for (const folder of ['lib', 'log']) {
    mkdirSync(join(dir, folder));
    chownSync(join(dir, folder), ROOT_ID, ROOT_ID);
  }
  writeFileSync(join(dir, 'hosts'), `127.0.0.1 localhost\n${NETWORK.nodeIp} ${NODE_NAME}\n`, { mode: 0o644 });
  writeFileSync(join(dir, 'resolv.conf'), `nameserver ${NETWORK.nodeIp}\n`, { mode: 0o644 });
  const cgroupMounts = cgroups.map(({ controllers, mountPoint }) => {
    const type = controllers.length > 0 ? `cgroup -o ${controllers.join()}` : 'cgroup2';
    return `mkdir -p ${mountPoint} && mount -t ${type} cgroup ${mountPoint}`;
  });
  return `
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    ${cgroupMounts.join('\n')}
    mount --bind '${dir}/hosts' /etc/hosts
    mount --bind '${dir}/resolv.conf' /etc/resolv.conf
    mount -t tmpfs tmpfs /run
    mount --bind '${dir}/lib' /var/lib
    mount --bind '${dir}/log' /var/log
    mount --make-rshared /
    hostname ${NODE_NAME}
    ip link set lo up
    ip link add ${NETWORK.bridge} address 02:00:00:00:00:01 type bridge
    ip address add ${NETWORK.nodeIp}/24 dev ${NETWORK.bridge}
    ip link set ${NETWORK.bridge} up
    ip route add ${NETWORK.services} dev ${NETWORK.bridge}`;
}
