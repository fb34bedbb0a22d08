import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import semver from 'semver';
import { customResourceDefinitions } from '../../api/crds.js';
import { GROUP } from '../../api/names.js';
import { isRecord } from '../../api/object.js';
import { TARGET_CLUSTERS } from '../../api/target-cluster.js';
import { clusterOf } from '../../fleet/children.js';
import { probe } from '../../kube/discovery.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { pathOf } from '../../kube/paths.js';
import type { ClusterFlags } from '../flags.js';
import { Session } from '../session.js';
import { mood, plain, table } from '../view/terminal.js';
import { TemporalChecks } from './doctor-temporal.js';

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

  if (await examine('Kubernetes', async () => (await probe(new Session(flags).client)) ?? 'answers')) {
    const session = new Session(flags);
    const installed = await examine('CRDs', () => definitions(session));
    await examine('Permissions', () => permissions(session));
    if (installed) await examine('TargetClusters', () => clusters(session), 'warn');
  }
  const temporal = new TemporalChecks();
  if (await examine('Temporal', () => temporal.reach())) {
    await examine('Search attributes', () => temporal.attributes(), 'warn');
    await examine('Workers', () => temporal.workers(flags.taskQueue));
  }
  await temporal.close();
  for (const [name, wanted] of Object.entries(PROGRAMS)) await examine(name, () => program(name, wanted), 'warn');
  console.log(table(rows));
}

async function definitions({ client }: Session): Promise<string> {
  for (const wanted of customResourceDefinitions()) {
    const { name } = wanted.metadata;
    const live = await client
      .get(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`)
      .catch(rethrowAsFault({ kind: wanted.kind, name }));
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
    .catch(rethrowAsFault({ kind: 'Namespace', name: namespace }));
  const down = items.map(clusterOf).filter(({ outage }) => outage);
  if (down[0])
    throw new Error(
      `${down.length} of ${items.length} not Ready. ${down[0].outage?.message ?? ''} See "kubectl get targetclusters -o wide".`,
    );
  return `${items.length} in ${namespace}`;
}

async function program(name: string, { args, least }: { args: string[]; least: string }): Promise<string> {
  const { stdout } = await promisify(execFile)(name, args, { timeout: 10_000 }).catch(() => {
    throw new Error(`It is not on PATH. Workers need it for the sources that use it.`);
  });
  const found = semver.coerce(stdout);
  if (found && semver.lt(found, least)) throw new Error(`It is ${found.version}. Install ${least} or later.`);
  return stdout.trim();
}
