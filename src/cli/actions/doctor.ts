import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import semver from 'semver';
import { Connection } from '@temporalio/client';
import { customResourceDefinitions } from '../../api/crds.js';
import { GROUP } from '../../api/names.js';
import { isRecord } from '../../api/object.js';
import { SEARCH_ATTRIBUTES } from '../../api/signals.js';
import { TARGET_CLUSTERS } from '../../api/target-cluster.js';
import { clusterOf } from '../../fleet/children.js';
import { explained } from '../../kube/explain.js';
import { pathOf } from '../../kube/paths.js';
import { temporalSettings } from '../../operator/temporal-settings.js';
import type { ClusterFlags } from '../flags.js';
import { Session } from '../session.js';
import { mood, plain, table } from '../view/terminal.js';

export interface DoctorFlags extends ClusterFlags {
  taskQueue: string;
}

/** Returns what it found, or throws what is wrong and what to do. */
type Check = () => Promise<string>;

const INSTALL_CRDS = 'Run: fitout crds | kubectl apply --server-side -f -';
/** What the operator itself needs on the management cluster, by API group and resource. */
const NEEDS: [string, string, string[]][] = [
  [GROUP, 'addons', ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete']],
  [GROUP, 'addonsets', ['get', 'list', 'watch', 'patch']],
  [GROUP, 'targetclusters', ['get', 'list', 'watch']],
  ...['addons', 'addonsets', 'targetclusters'].map((name): [string, string, string[]] => [
    GROUP,
    `${name}/status`,
    ['patch'],
  ]),
  ['', 'secrets', ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete']],
  ['', 'configmaps', ['get', 'list', 'watch', 'create', 'delete']],
  ['', 'events', ['create']],
];
const PROGRAMS = {
  helm: { args: ['version', '--short'], least: '4.0.0' },
  kustomize: { args: ['version'], least: '5.0.0' },
  git: { args: ['--version'], least: '2.37.0' },
};

export async function doctor(flags: DoctorFlags): Promise<void> {
  const rows: string[][] = [];
  const examine = async (name: string, check: Check, verdict = 'FAIL') => {
    const [word, text] = await check().then(
      (found) => ['ok', found],
      (error: unknown) => [verdict, (error as Error).message],
    );
    rows.push([mood(word), name, plain(text)]);
    if (word === 'FAIL') process.exitCode = 1;
    return word === 'ok';
  };

  if (await examine('Kubernetes', () => Promise.resolve().then(() => reach(new Session(flags))))) {
    const session = new Session(flags);
    const installed = await examine('CRDs', () => definitions(session));
    await examine('Permissions', () => permissions(session));
    if (installed) await examine('TargetClusters', () => clusters(session), 'warn');
  }
  const temporal = temporalChecks(flags.taskQueue);
  if (await examine('Temporal', temporal.reach)) {
    await examine('Search attributes', temporal.attributes, 'warn');
    await examine('Workers', temporal.workers);
  }
  await temporal.close();
  for (const [name, wanted] of Object.entries(PROGRAMS)) await examine(name, () => program(name, wanted), 'warn');
  console.log(table(rows));
}

async function reach({ client }: Session): Promise<string> {
  const ask = <T>(path: string) => client.request<T>({ path }).catch(explained({ kind: 'Path', name: path }));
  const [{ gitVersion }] = await Promise.all([ask<{ gitVersion: string }>('/version'), ask('/api')]);
  return gitVersion;
}

async function definitions({ client }: Session): Promise<string> {
  for (const wanted of customResourceDefinitions()) {
    const { name } = wanted.metadata;
    const live = await client
      .get(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`)
      .catch(explained({ kind: wanted.kind, name }));
    if (!live) throw new Error(`${name} is missing. ${INSTALL_CRDS}`);
    if (!hasShapeOf(live.spec, wanted.spec)) throw new Error(`${name} is older than this Fitout. ${INSTALL_CRDS}`);
  }
  return 'installed and current';
}

/** Whether every field of `wanted` is there. Values may differ. */
function hasShapeOf(live: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) return Array.isArray(live) && wanted.every((item, index) => hasShapeOf(live[index], item));
  return (
    !isRecord(wanted) ||
    (isRecord(live) && Object.entries(wanted).every(([key, value]) => hasShapeOf(live[key], value)))
  );
}

async function permissions({ client, namespace }: Session): Promise<string> {
  const asks = NEEDS.flatMap(([group, name, verbs]) =>
    verbs.map(async (verb) => {
      const [resource, subresource] = name.split('/');
      // Watches span all namespaces. The rest is needed where the addons are.
      const resourceAttributes = { group, resource, subresource, verb, namespace: verb === 'watch' ? '' : namespace };
      const body = {
        apiVersion: 'authorization.k8s.io/v1',
        kind: 'SelfSubjectAccessReview',
        spec: { resourceAttributes },
      };
      const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
      const { status } = await client.request<{ status: { allowed: boolean } }>({ method: 'POST', path, body });
      return status.allowed ? [] : [`${verb} ${name}`];
    }),
  );
  const lacking = (await Promise.all(asks)).flat();
  if (lacking.length > 0)
    throw new Error(
      `An operator with this identity may not ${lacking.join(', ')}. Bind it to the chart's ClusterRole.`,
    );
  return 'enough to run the operator';
}

async function clusters({ client, namespace }: Session): Promise<string> {
  const { items } = await client
    .list({ path: pathOf(TARGET_CLUSTERS, { namespace }) })
    .catch(explained({ kind: 'Namespace', name: namespace }));
  const down = items.map(clusterOf).filter(({ outage }) => outage);
  if (down[0])
    throw new Error(
      `${down.length} of ${items.length} not Ready. ${down[0].outage?.message ?? ''} See "kubectl get targetclusters -o wide".`,
    );
  return `${items.length} in ${namespace}`;
}

function temporalChecks(
  taskQueue: string,
): Record<'reach' | 'attributes' | 'workers', Check> & { close(): Promise<void> } {
  let connection: Connection | undefined;
  let namespace = 'default';
  const call = <T>(ask: (open: Connection) => Promise<T>, advice: string) => {
    const open = connection as Connection;
    return open
      .withDeadline(Date.now() + 5000, () => ask(open))
      .catch((error: unknown) => {
        throw new Error(`${(error as Error).message.replace(/\.? ?(Resolution note:.*)?$/s, '')}. ${advice}`);
      });
  };
  const register = `Run: temporal operator search-attribute create ${SEARCH_ATTRIBUTES.map((name) => `--name ${name} --type Keyword`).join(' ')}`;
  return {
    async reach() {
      const config = temporalSettings(process.env);
      namespace = config.namespace;
      connection = Connection.lazy({ ...config.connectionOptions, interceptors: [] });
      await call(
        (open) => open.workflowService.describeNamespace({ namespace }),
        'Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the credentials.',
      );
      return `${connection.options.address}, namespace ${namespace}`;
    },
    async attributes() {
      const { customAttributes } = await call(
        (open) => open.operatorService.listSearchAttributes({ namespace }),
        'They may have to be created by hand.',
      );
      const missing = SEARCH_ATTRIBUTES.filter((name) => !(name in customAttributes));
      if (missing.length > 0)
        throw new Error(`${missing.join(', ')} missing. A starter registers them if it may. ${register}`);
      return 'registered';
    },
    async workers() {
      const { pollers } = await call(
        (open) => open.workflowService.describeTaskQueue({ namespace, taskQueue: { name: taskQueue } }),
        'Try again.',
      );
      if (pollers.length === 0)
        throw new Error(`None polls the task queue ${taskQueue}. Start "fitout run" or "fitout worker".`);
      return `${pollers.length} seen lately on the task queue ${taskQueue}`;
    },
    close: async () => connection?.close(),
  };
}

async function program(name: string, { args, least }: { args: string[]; least: string }): Promise<string> {
  const { stdout } = await promisify(execFile)(name, args, { timeout: 10_000 }).catch(() => {
    throw new Error(`It is not on PATH. Workers need it for the sources that use it.`);
  });
  const found = semver.coerce(stdout);
  if (found && semver.lt(found, least)) throw new Error(`It is ${found.version}. Install ${least} or later.`);
  return stdout.trim();
}
