// Removes from node_modules what the operator never loads. The Dockerfile runs it after the build; in a checkout it
// would break the next build.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

if (process.argv[2] !== '--in-place') {
  console.error('This deletes most of node_modules, and is meant for the image. Pass --in-place to go on.');
  process.exit(1);
}
process.chdir(join(import.meta.dirname, '..'));

/** Temporal's worker loads these only to bundle workflows, which the build has already done. */
const BUNDLER = ['webpack', '@swc/core', 'swc-loader', 'source-map-loader', 'memfs', 'unionfs'];
const BRIDGE = 'node_modules/@temporalio/core-bridge';

const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
const remove = (path) => rmSync(path, { recursive: true, force: true });

/** Resolves a dependency as Node does: in the nearest node_modules at or above the package that depends on it. */
function resolve(name, dependent) {
  const path = join(dependent, 'node_modules', name);
  if (path in packages) return path;
  return dependent
    ? resolve(name, dependent.slice(0, Math.max(dependent.lastIndexOf('/node_modules/'), 0)))
    : undefined;
}

const needed = new Set(['']);
for (const dependent of needed) {
  const { dependencies, optionalDependencies, peerDependencies } = packages[dependent];
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
    const isBundler = dependent === 'node_modules/@temporalio/worker' && BUNDLER.includes(name);
    const path = !isBundler && !name.startsWith('@types/') && resolve(name, dependent);
    if (path) needed.add(path);
  }
}
for (const path of Object.keys(packages)) if (!needed.has(path)) remove(path);

// The bridge ships its Rust sources, and a native module for each platform.
const platform = createRequire(import.meta.url)(`../${BRIDGE}/common.js`).getPrebuiltTargetName();
for (const release of readdirSync(`${BRIDGE}/releases`))
  if (release !== platform) remove(`${BRIDGE}/releases/${release}`);
for (const folder of ['sdk-core', 'bridge-macros', 'src']) remove(`${BRIDGE}/${folder}`);

// Only compilers and debuggers read type declarations and source maps.
for (const file of readdirSync('node_modules', { recursive: true })) {
  if (/\.(d\.[cm]?ts|[cm]?[jt]s\.map)$/.test(file)) remove(`node_modules/${file}`);
}
for (const link of readdirSync('node_modules/.bin')) {
  if (!existsSync(`node_modules/.bin/${link}`)) remove(`node_modules/.bin/${link}`);
}
