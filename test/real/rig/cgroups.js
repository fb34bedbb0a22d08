import { chownSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** The node's weight against each of the machine's other processes. It has many that must answer probes in time. */
const CPU_SHARES = 4096;

/** This process's cgroup in each hierarchy that is mounted. The unified hierarchy has no `controllers`. */
export function ownCgroups() {
  const mounts = lines('/proc/self/mountinfo').map((line) => {
    const [before, after] = line.split(' - ').map((part) => part.split(' '));
    return { root: before[3], mountPoint: before[4], type: after[0], options: after[2].split(',') };
  });
  return lines('/proc/self/cgroup').flatMap((line) => {
    const [, list, path] = /^\d+:([^:]*):(.*)$/.exec(line);
    const controllers = list ? list.split(',') : [];
    const mount = mounts.find(({ type, options }) =>
      list ? type === 'cgroup' && options.includes(controllers[0]) : type === 'cgroup2',
    );
    if (!mount || !path.startsWith(mount.root)) return [];
    return [{ controllers, mountPoint: mount.mountPoint, dir: join(mount.mountPoint, path.slice(mount.root.length)) }];
  });
}

/** Makes a cgroup that `uid` owns. Its parent is not changed. */
export function createCgroup({ dir, controllers }, uid) {
  mkdirSync(dir);
  for (const file of ['.', ...readdirSync(dir)]) chownSync(join(dir, file), uid, uid);
  if (controllers.includes('cpu')) writeFileSync(join(dir, 'cpu.shares'), String(CPU_SHARES));
  if (controllers.includes('cpuset')) {
    // A new cpuset has no CPU and no memory node, and takes no process until it does.
    for (const file of ['cpuset.cpus', 'cpuset.mems'])
      writeFileSync(join(dir, file), readFileSync(join(dir, '..', file)));
  }
}

function lines(file) {
  return readFileSync(file, 'utf8').trim().split('\n');
}
