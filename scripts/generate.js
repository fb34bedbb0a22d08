// Writes every file that derives from the schemas. With --check it writes nothing, and fails if one is stale.
// It reads dist/, so run it through `npm run generate`, which builds first.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { toYaml } from '../dist/cli/index.js';
import { definitions } from '../dist/operator/definitions.js';
import { reference } from './generate/reference.js';
import { valuesSchema } from './generate/values-schema.js';

const { check, root } = parseArgs({
  options: { check: { type: 'boolean' }, root: { type: 'string', default: join(import.meta.dirname, '..') } },
}).values;
process.chdir(root);

const CHART = 'deploy/chart';
const DEFINITIONS = `${CHART}/definitions`;
const read = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : undefined);
const { version } = JSON.parse(read('package.json'));

/** The wanted content of each file, by path. `undefined` means that the file is to be removed. */
const wanted = new Map([
  ...(existsSync(DEFINITIONS) ? readdirSync(DEFINITIONS) : []).map((name) => [`${DEFINITIONS}/${name}`, undefined]),
  ...definitions({ tke: true }).map((crd) => [
    `${DEFINITIONS}/${crd.metadata.name}.yaml`,
    `# Written by \`npm run generate\`.\n${toYaml([crd])}`,
  ]),
  [`${CHART}/Chart.yaml`, read(`${CHART}/Chart.yaml`).replace(/^(version|appVersion): .*/gm, `$1: ${version}`)],
  [`${CHART}/values.schema.json`, `${JSON.stringify(valuesSchema(), null, 2)}\n`],
  ['docs/reference.md', reference(definitions({}))],
]);
const stale = [...wanted].filter(([path, content]) => read(path) !== content);

if (check) {
  for (const [path] of stale) console.error(`${path} is stale. Run: npm run generate`);
  process.exitCode = stale.length > 0 ? 1 : 0;
} else {
  mkdirSync(DEFINITIONS, { recursive: true });
  for (const [path, content] of stale) {
    if (content === undefined) rmSync(path);
    else writeFileSync(path, content);
    console.log(`${content === undefined ? 'Removed' : 'Wrote'} ${path}`);
  }
}
