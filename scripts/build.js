// Compiles src/ to dist/ and bundles the workflows, so that a worker never runs a bundler.
import { spawnSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

process.chdir(join(import.meta.dirname, '..'));
rmSync('dist', { recursive: true, force: true });

const { status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' });
if (status !== 0) process.exit(status ?? 1);
chmodSync('dist/cli/main.js', 0o755);

const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('dist/workflows/index.js'),
  payloadConverterPath: resolve('dist/workflows/runtime/payload-converter.js'),
  // They keep no state at module scope, so every workflow can share one copy.
  preloadModules: ['index', 'runtime/payload-converter'].map((name) => resolve(`dist/workflows/${name}.js`)),
  logger: new DefaultLogger('WARN'),
});

// The SDK maps a stack for every promise that a workflow makes. It needs a map, but an empty one costs nothing.
const emptyMap = btoa(JSON.stringify({ version: 3, file: 'workflow-bundle.js', sources: [], names: [], mappings: '' }));
writeFileSync(
  'dist/workflow-bundle.js',
  code.replace(/(?<=\/\/# sourceMappingURL=data:[^,\n]*base64,)\S+\s*$/, emptyMap),
);
