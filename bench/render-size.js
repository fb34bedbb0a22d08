// Measures how parsing and packing grow with size: node bench/render-size.js FILE [COPIES]
// It reports CPU time, including the parser thread, because a busy machine distorts that less than elapsed time.
import { readFileSync } from 'node:fs';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { packRevision } from '../dist/records/revisions.js';
import { parseManifests } from '../dist/render/parser.js';

const [file, copies = '1'] = process.argv.slice(2);
if (!file) throw new Error('Usage: node bench/render-size.js FILE [COPIES]');
const content = Buffer.from(`${readFileSync(file, 'utf8')}\n---\n`.repeat(Number(copies)));
const delay = monitorEventLoopDelay();
const before = process.cpuUsage();
delay.enable();
const manifests = await parseManifests(file, [{ name: file, content }]);
await packRevision({ objects: manifests.map(({ object }) => object), targetNamespace: 'default' });
const { user, system } = process.cpuUsage(before);
console.log({
  megabytes: Math.round(content.length / 1e5) / 10,
  objects: manifests.length,
  cpuSeconds: Math.round((user + system) / 1e5) / 10,
  peakMiB: Math.round(process.resourceUsage().maxRSS / 1024),
  longestStallMs: Math.round(delay.max / 1e6),
});
