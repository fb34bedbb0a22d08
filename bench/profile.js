// Where the work goes: CPU by program, and requests to the API server. Linux only.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { readBody } from '../dist/kube/http/transport.js';

const TICKS_PER_SECOND = Number(execFileSync('getconf', ['CLK_TCK']));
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
    // It has just ended.
    return undefined;
  }
}

/** The CPU seconds used so far by this process, which also plays the kubelet, and by what it has started. */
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

async function requestsServed({ client }) {
  const metrics = await readBody(await client.stream({ path: '/metrics', timeoutMs: 30_000 }));
  const counts = [...metrics.matchAll(/^apiserver_request_total\{.*\} (\S+)$/gm)];
  return counts.reduce((sum, [, count]) => sum + Number(count), 0);
}

/** Runs the work, and says how many seconds it took, how many each program spent, and how many requests were served. */
export async function profiled(stage, work) {
  const requests = await requestsServed(stage);
  const [before, start] = [cpuByProgram(), performance.now()];
  await work();
  const [seconds, after] = [(performance.now() - start) / 1000, cpuByProgram()];
  const cpu = Object.entries(after).map(([program, used]) => [program, used - before[program]]);
  return { seconds, cpu: cpu.filter(([, used]) => used > 0), requests: (await requestsServed(stage)) - requests };
}

/** A profile's figures for each of `count` addons. */
export function costsOf(label, { cpu, requests }, count) {
  return Object.fromEntries([
    ...cpu.map(([program, used]) => [`${label}, CPU for each: ${program} (ms)`, (used * 1000) / count]),
    [`${label}, requests for each`, requests / count],
  ]);
}
