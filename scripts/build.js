// Compiles src/ to dist/ and bundles the workflows, so that a worker never runs a bundler.
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { execa } from 'execa';

process.chdir(join(import.meta.dirname, '..'));
rmSync('dist', { recursive: true, force: true });

const { failed, exitCode } = await execa(process.execPath, ['node_modules/typescript/bin/tsc'], {
  stdio: 'inherit',
  reject: false,
});
if (failed) process.exit(exitCode ?? 1);
chmodSync('dist/cli/main.js', 0o755);

const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('dist/workflows/index.js'),
  payloadConverterPath: resolve('dist/workflows/runtime/payload-converter.js'),
  // These modules keep no state at module scope, so all workflows can share one copy of them.
  preloadModules: ['index', 'runtime/payload-converter'].map((name) => resolve(`dist/workflows/${name}.js`)),
  logger: new DefaultLogger('WARN'),
});

// Replace the bundle's source map with an empty one. The SDK requires a map, and uses it to translate a stack trace for
// every promise that a workflow creates, which costs CPU unless the map is empty.
const emptyMap = btoa(JSON.stringify({ version: 3, file: 'workflow-bundle.js', sources: [], names: [], mappings: '' }));
writeFileSync(
  'dist/workflow-bundle.js',
  code.replace(/(?<=\/\/# sourceMappingURL=data:[^,\n]*base64,)\S+\s*$/, emptyMap),
);
