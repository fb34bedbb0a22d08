import { execFile } from 'node:child_process';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ADDONS } from '../../api/addon.js';
import { ADDON_SETS } from '../../api/addon-set.js';
import { DEFAULT_NAMESPACE, INFO_CONFIG_MAP, SET_LABEL } from '../../api/names.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import { readManifests } from '../../render/manifests.js';
import { applyObjects } from '../../sandbox/apply.js';
import { FITOUT } from '../../sandbox/operator.js';
import type { Board } from './board.js';
import type { Stage } from './stage.js';

const EXAMPLES = join(import.meta.dirname, '../../../examples/demo');

export interface Upgrade {
  /** A workflow's. */
  id: string;
  version: string;
}

export const WEB_UPGRADE: Upgrade = { id: `addon/${DEFAULT_NAMESPACE}/web`, version: '1.28.0' };

/** Returns once they run. The Addons of an earlier run in the same folder are left as they are. */
export async function installExamples({ cluster }: Stage, board: Board): Promise<void> {
  const files = await Promise.all(
    (await readdir(EXAMPLES)).map(async (name) =>
      readManifests({ name, content: await readFile(join(EXAMPLES, name)) }),
    ),
  );
  const objects = files.flat().map(({ object }) => object);
  const names = objects.filter(({ kind }) => kind === ADDONS.kind).map(({ metadata }) => metadata.name);
  const { items: earlier } = await cluster.client.list({ path: pathOf(ADDONS) });
  if (earlier.length > 0) return;

  console.log(`Installing the example addons: ${names.join(', ')}.\n`);
  await applyObjects(cluster.client, objects);
  await board.until('the examples to run', (statuses) =>
    names.every((name) => statuses.get(name)?.phase === 'Running'),
  );
}

/** Lets `fitout status` link to the UI. */
export function publishInfo({ cluster, temporal }: Stage): Promise<void> {
  const metadata = { name: INFO_CONFIG_MAP, namespace: DEFAULT_NAMESPACE };
  return applyObjects(cluster.client, [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { temporalUi: temporal.uiUrl } },
  ]);
}

export function printDirections(stage: Stage, upgrade: Upgrade): void {
  const { programs, cluster, temporal, operatorLog } = stage;
  const kubeconfig = ['--kubeconfig', cluster.kubeconfigPath];
  console.log(`
Temporal UI    ${temporal.uiUrl ?? ''}
Kubeconfig     ${cluster.kubeconfigPath}
Operator log   ${operatorLog}

In another terminal, look at the addons:

  ${shellLine(FITOUT, ['status', ...kubeconfig])}
  ${shellLine(programs.kubectl, [...kubeconfig, 'get', 'fitout', '-A'])}

Upgrade one, or send the version "unpullable" to see a rollback:

  ${shellLine(programs.temporal, signalArguments(stage, upgrade))}

Press Ctrl-C to stop everything.
`);
}

export async function signalUpgrade(stage: Stage, upgrade: Upgrade): Promise<void> {
  const args = signalArguments(stage, upgrade);
  console.log(`\n$ ${shellLine('temporal', args)}\n`);
  await promisify(execFile)(stage.programs.temporal, args, { env: stage.env });
}

export async function upgradeExample(stage: Stage, board: Board): Promise<void> {
  await signalUpgrade(stage, WEB_UPGRADE);
  await board.until(
    `web to run ${WEB_UPGRADE.version}`,
    (statuses) => statuses.get('web')?.version === WEB_UPGRADE.version,
  );
}

export async function uninstallAll({ cluster }: Stage, board: Board): Promise<void> {
  console.log('\nDeleting the addons.\n');
  const deleteAll = (resource: Resource, labelSelector?: string) =>
    cluster.client.request({
      method: 'DELETE',
      path: pathOf(resource, { namespace: DEFAULT_NAMESPACE }),
      query: { labelSelector },
    });
  await Promise.all([deleteAll(ADDON_SETS), deleteAll(ADDONS, `!${SET_LABEL}`)]);
  await board.until('the addons to be removed', (statuses) => statuses.size === 0);
}

function signalArguments({ temporal }: Stage, { id, version }: Upgrade): string[] {
  const target = ['--address', temporal.address, '--namespace', 'default', '--workflow-id', id];
  return ['workflow', 'signal', ...target, '--name', 'upgrade', '--input', JSON.stringify({ version })];
}

function shellLine(program: string, args: string[]): string {
  const quote = (word: string) => (/^[\w./:=@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return [program, ...args].map(quote).join(' ');
}
