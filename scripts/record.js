// Records this version's workflow histories, stored objects and public interface under test/releases/, so that later
// versions are tested against them. It may run before packages are installed, so it imports only Node's modules.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

process.chdir(join(import.meta.dirname, '..'));
const args = process.argv.slice(2);
const folder = `test/releases/${JSON.parse(readFileSync('package.json', 'utf8')).version}`;

function fail(message) {
  console.error(message);
  process.exit(1);
}

if (args.some((arg) => arg !== '--force')) fail('Usage: npm run record [-- --force]');
if (existsSync(folder) && !args.includes('--force'))
  fail(`${folder} exists. If that version was never released, replace it with: npm run record -- --force`);

const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/recorder/vitest.config.js'];
for (const command of [['scripts/setup.js'], vitest]) {
  const env = { ...process.env, FITOUT_RECORD_TO: folder };
  if (spawnSync(process.execPath, command, { stdio: 'inherit', env }).status !== 0) fail('Nothing was recorded.');
}
console.log(`Recorded ${folder}.`);
