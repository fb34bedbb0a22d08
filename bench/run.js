// Usage: npm run bench -- [--rounds N] [SCENARIO[:ARGUMENT,…]]…
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { fleet, isolation } from './fleet.js';
import { install } from './install.js';
import { recovery } from './recovery.js';
import { scale } from './scale.js';
import { median } from './stage.js';

const SCENARIOS = { install, recovery, isolation, scale, fleet };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: 'string', default: '3' } },
});
const chosen = (positionals.length > 0 ? positionals : Object.keys(SCENARIOS)).map((text) => text.split(':'));
if (chosen.some(([name]) => !Object.hasOwn(SCENARIOS, name)) || !(Number(values.rounds) >= 1)) {
  console.error(`The scenarios are ${Object.keys(SCENARIOS).join(', ')}, and --rounds is a number from 1.`);
  process.exit(2);
}

const rounded = (value) => Number(value.toPrecision(3));
const samples = new Map();
// Round by round, so that a slow spell of the machine falls on every tool alike.
for (let round = 1; round <= Number(values.rounds); round++) {
  for (const [name, list] of chosen) {
    for (const [measure, value] of Object.entries(await SCENARIOS[name](list?.split(',')))) {
      console.error(`round ${round}: ${measure}: ${rounded(value)}`);
      samples.set(measure, [...(samples.get(measure) ?? []), value]);
    }
  }
}

console.log(
  `\n${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}. The kubelet is simulated.\n`,
);
console.log('| Measure | Median | Runs |\n| --- | --- | --- |');
for (const [measure, runs] of samples)
  console.log(`| ${measure} | ${rounded(median(runs))} | ${runs.map(rounded).join(', ')} |`);
process.exit();
