// `npm run test:real`: runs the scenarios on the cluster that FITOUT_REAL_KUBECONFIG names, or else on a node that it
// starts. Its arguments go to Vitest. See docs/real-node.md.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensurePrograms } from '../../dist/sandbox/programs.js';
import { ServerGroup } from '../../dist/sandbox/server-group.js';
import { stopCommands } from './rig/command.js';
import { whyUnsupported } from './rig/host.js';
import { buildImages } from './rig/images.js';
import { startNode } from './rig/node.js';
import { ensureNodePrograms, kubernetesRelease } from './rig/programs.js';
import { createWorkspace } from './rig/workspace.js';

const VITEST = [
  ...[process.execPath, join(import.meta.dirname, '../../node_modules/vitest/vitest.mjs'), 'run'],
  ...[`--config=${join(import.meta.dirname, 'vitest.config.js')}`, ...process.argv.slice(2)],
];

const onProgress = (message) => console.error(`[${Math.round(process.uptime())} s] ${message}`);

/** Resolves with the exit code that a shell gives for the first signal to arrive. */
const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(signal, () => resolve(128 + constants.signals[signal]));
});

let vitest;
try {
  process.exitCode = await (process.env.FITOUT_REAL_KUBECONFIG ? onGivenCluster() : onOwnNode());
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
vitest?.kill();
process.exit();

async function onGivenCluster() {
  if (!process.env.FITOUT_REAL_IMAGE) throw new Error('FITOUT_REAL_KUBECONFIG needs FITOUT_REAL_IMAGE too.');
  return Promise.race([interrupted, runVitest(VITEST)]);
}

async function onOwnNode() {
  if (process.env.FITOUT_REAL_IMAGE) throw new Error('FITOUT_REAL_IMAGE needs FITOUT_REAL_KUBECONFIG too.');
  const release = kubernetesRelease(process.env.FITOUT_REAL_KUBERNETES);
  const reason = whyUnsupported();
  if (reason) {
    console.log(`Skipped the real-node tests: ${reason}. docs/real-node.md says how to run them on another cluster.`);
    return 0;
  }

  // The node's root is another user, and must be able to read the files that this process writes for it.
  process.umask(0o022);
  const logs = mkdtempSync(join(tmpdir(), 'fitout-logs-'));
  const workspace = createWorkspace();
  const servers = new ServerGroup(logs);
  const serverFailed = servers.failed.then((error) => Promise.reject(error));
  let code = 1;
  try {
    code = await Promise.race([interrupted, serverFailed, testOnNode({ release, workspace, servers, logs })]);
    return code;
  } finally {
    vitest?.kill('SIGKILL');
    await Promise.all([stopCommands(), servers.close()]);
    if (code === 1 || process.env.FITOUT_KEEP_LOGS) keepLogs(workspace, logs);
    else rmSync(logs, { recursive: true });
    await workspace.remove();
  }
}

async function testOnNode({ release, workspace, servers, logs }) {
  const programs = { ...(await ensurePrograms({ onProgress })), ...(await ensureNodePrograms(release, onProgress)) };
  const buildDir = join(workspace.dir, 'build');
  const images = await buildImages({ programs, dir: buildDir, logFile: join(logs, 'build.log'), onProgress });

  onProgress(`Starting Kubernetes ${release}`);
  const node = await startNode({ programs, images, servers, workspace, logFile: join(logs, 'node.log') });

  onProgress('Running the scenarios');
  return runVitest(node.enterNetwork([programs.setpriv, '--pdeathsig=KILL', ...VITEST]), {
    FITOUT_REAL_KUBECONFIG: node.kubeconfig,
    FITOUT_REAL_IMAGE: images.fitout.name,
    FITOUT_REAL_BUSYBOX_IMAGE: images.busybox.name,
    FITOUT_REAL_TEMPORAL_IMAGE: images.temporal.name,
  });
}

async function runVitest([program, ...args], env) {
  vitest = spawn(program, args, { env: { ...process.env, ...env }, stdio: 'inherit' });
  const [code] = await once(vitest, 'exit');
  return code ?? 1;
}

function keepLogs(workspace, logs) {
  const pods = join(workspace.dir, 'log/pods');
  if (existsSync(pods)) cpSync(pods, join(logs, 'pods'), { recursive: true });
  onProgress(`The logs of the node and its pods are in ${logs}`);
}
