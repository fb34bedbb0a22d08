// Measures the CPU time of each program, and the requests to the API server. It reads /proc, so it needs Linux.
import { readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { TICKS_PER_SECOND } from './sandbox.js';

const GROUPS = {
  node: 'operator',
  temporal: 'Temporal',
  etcd: 'API server and etcd',
  'kube-apiserver': 'API server and etcd',
};

function statOf(pid) {
  try {
    const [, name, rest] = /\((.*)\) (.*)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    const fields = rest.split(' ').map(Number);
    const seconds = (index) => (fields[index] + fields[index + 1]) / TICKS_PER_SECOND;
    return { name, parent: fields[1], own: seconds(11), endedChildren: seconds(13) };
  } catch {
    // The process ended after /proc was listed.
    return undefined;
  }
}

/** The CPU seconds used so far by this process, which runs the simulated kubelet, and by its child processes. */
function cpuByProgram() {
  const self = statOf(process.pid);
  const totals = { 'helm and kubectl': self.endedChildren, 'controllers and kubelet': self.own };
  const all = readdirSync('/proc').filter(Number).map(statOf);
  for (const { name, own, endedChildren } of all.filter((stat) => stat?.parent === process.pid)) {
    const group = GROUPS[name] ?? 'controllers and kubelet';
    totals[group] = (totals[group] ?? 0) + own;
    totals['helm and kubectl'] += endedChildren;
  }
  return totals;
}

async function requestsServed({ cluster, programs }) {
  const args = ['get', '--raw', '/metrics', '--kubeconfig', cluster.kubeconfigPath];
  const { stdout: metrics } = await execa(programs.kubectl, args);
  const counts = [...metrics.matchAll(/^apiserver_request_total\{.*\} (\S+)$/gm)];
  return counts.reduce((sum, [, count]) => sum + Number(count), 0);
}

/** Runs the work. Returns the seconds that it took, the CPU seconds of each program, and the requests served. */
export async function profiled(sandbox, work) {
  const requests = await requestsServed(sandbox);
  const [before, start] = [cpuByProgram(), performance.now()];
  await work();
  const [seconds, after] = [(performance.now() - start) / 1000, cpuByProgram()];
  const cpu = Object.entries(after).map(([program, used]) => [program, used - before[program]]);
  return { seconds, cpu: cpu.filter(([, used]) => used > 0), requests: (await requestsServed(sandbox)) - requests };
}

/** Divides a profile's CPU time and requests by the number of addons. */
export function costsOf(label, { cpu, requests }, count) {
  return Object.fromEntries([
    ...cpu.map(([program, used]) => [`${label}, CPU for each: ${program} (ms)`, (used * 1000) / count]),
    [`${label}, requests for each`, requests / count],
  ]);
}
