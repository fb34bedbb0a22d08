import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { ownCgroups } from './cgroups.js';

/**
 * Waits until its standard input closes, and then removes the cgroups and the folder that its arguments name.
 * A cgroup is busy until the kernel has ended its last process, so the removal is repeated for up to a minute.
 */
const CLEANER = `
  folder=$1; shift
  read -r _
  for cgroup; do
    tries=0
    while [ -d "$cgroup" ] && ! find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null; do
      tries=$((tries + 1))
      [ "$tries" -lt 300 ] || { echo "Could not remove the cgroup $cgroup" >&2; exit 1; }
      sleep 0.2
    done
  done
  rm -rf --one-file-system "$folder" || { sleep 2; rm -rf --one-file-system "$folder"; }`;

/**
 * Makes a folder for one run, and names a child cgroup in each hierarchy. A separate process removes them when
 * `remove` is called or this process ends, so they go even after SIGKILL.
 */
export function createWorkspace() {
  const dir = mkdtempSync(join(tmpdir(), 'fitout-real-'));
  const cgroups = ownCgroups().map((own) => ({ ...own, dir: join(own.dir, basename(dir)) }));
  const cleaner = spawn('/bin/sh', ['-c', CLEANER, 'cleaner', dir, ...cgroups.map((cgroup) => cgroup.dir)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  const exited = once(cleaner, 'exit');
  return {
    dir,
    cgroups,
    async remove() {
      cleaner.stdin.end();
      const [code] = await exited;
      if (code !== 0) throw new Error(`Could not remove ${dir} and the cgroups named after it.`);
    },
  };
}
