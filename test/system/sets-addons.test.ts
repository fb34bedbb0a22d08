// Sets with spec.addons. The planner's rules are in unit/fleet-addons.test.ts.
import { beforeAll, describe, expect, test } from 'vitest';
import { backUp, restoreBackup } from '../support/backup.js';
import { forceDelete } from '../support/ledger.js';
import { samplesOf } from '../support/monitoring.js';
import {
  configMap,
  deployment,
  imageOf,
  inline,
  namespace,
  ownerOf,
  secret,
  workload,
  yaml,
} from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { launchServed } from '../support/served.js';
import { listed, registerClusters, SetHandle, wave } from '../support/set.js';
import { LOGIN, startSources } from '../support/source-servers.js';
import { eventually } from '../support/wait.js';

// Three real API servers. The third is also the management cluster, which the shorter tests share.
const rig = useRig({ remotes: ['canary', 'staging'], operator: false });
const here = { namespace: 'fitout-system' };
const NOW = { probation: '0s' };
let operator;
beforeAll(async () => (operator = await launchServed(rig, 'operator', ['run'])));

async function killOperator() {
  await operator.stop('SIGKILL');
  operator = await launchServed(rig, `operator-${Date.now()}`, ['run']);
}

/** The objects of a namespace, without what Kubernetes itself changes in an upgrade and its undoing. */
async function objectsIn(kube, name) {
  const kinds = ['ConfigMap', 'Secret', 'ServiceAccount', 'Deployment', 'DaemonSet', 'Job'];
  const objects = (await Promise.all(kinds.map((kind) => kube.list(kind, name)))).flat();
  return objects.map(({ status, metadata: { name, uid, labels, annotations = {} }, ...content }) => {
    const own = Object.entries(annotations).filter(
      ([key]) => !/^(deployment\.kubernetes\.io|deprecated\.daemonset)/.test(key),
    );
    return { name, uid, labels, annotations: Object.fromEntries(own), ...content };
  });
}

const specsOf = async (set) =>
  Object.fromEntries((await set.members()).map(({ metadata, spec }) => [metadata.name, spec]));

async function succeeds(args, options) {
  const { code, stdout, stderr } = await rig.fitout(args, options);
  expect(code, stderr).toBe(0);
  return stdout;
}

test(
  'three addons whose last fails its verification in the last wave are undone everywhere, across two crashes',
  { tags: 'long' },
  async () => {
    const targets = { canary: rig.canary, staging: rig.staging, prod: rig.management };
    for (const [name, { cluster }] of Object.entries(targets)) {
      const values = { v1: 'fine', v2: name === 'prod' ? 'crashing' : 'fine' };
      await rig.register(name, cluster.kubeconfig, { labels: { set: 'csi', stage: name }, values });
    }
    const addonsAt = (version) => {
      const common = { version, targetNamespace: 'csi', health: NOW };
      const pod = { containers: [{ name: 'main', image: `mount:\${cluster.values.${version}}` }] };
      return [
        listed('driver', {
          ...common,
          source: inline(workload('DaemonSet', 'node')),
          dependsOn: [{ name: 'snapshotter', version: '${VERSION}' }],
          verify: [{ name: 'volume', job: { backoffLimit: 0, template: { spec: pod } } }],
        }),
        listed('snapshotter', { ...common, source: inline(deployment('snapshotter')), dependsOn: [{ name: 'api' }] }),
        listed('api', {
          ...common,
          source: inline(configMap('api'), ...(version === 'v2' ? [configMap('added')] : [])),
        }),
      ];
    };
    const set = await SetHandle.create(rig, 'csi', {
      addons: addonsAt('v1'),
      rollout: { waves: Object.keys(targets).map((name) => wave(name)), onFailure: 'RollbackAll' },
    });
    const version = 'driver=v1, snapshotter=v1, api=v1';
    await set.reaches('Complete', { Ready: 'True', version });
    expect((await set.child('driver-prod').get()).metadata.labels).toMatchObject({ 'fitout.dev/addon': 'driver' });
    const everything = () =>
      Promise.all([specsOf(set), ...Object.values(targets).map((kube) => objectsIn(kube, 'csi'))]);
    const before = await eventually(async () => {
      for (const kube of Object.values(targets)) expect(await kube.list('Job', 'csi')).toEqual([]);
      return everything();
    });
    const writtenBefore = rig.management.writes().length;

    const waves = Object.keys(targets).map((name) => wave(name, { approval: name === 'prod' }));
    await set.patch({ addons: addonsAt('v2'), rollout: { waves } });
    const asksFor = (member, wanted) =>
      eventually(async () => expect((await set.child(member).get()).spec.version).toBe(wanted), set.patience);
    await asksFor('api-staging', 'v2');
    await killOperator();
    await set.reaches('WaitingForApproval', { wave: 'prod' });
    await set.approve('prod');
    await asksFor('driver-prod', 'v2');
    await asksFor('driver-prod', 'v1');
    await killOperator();

    const { message } = await set.reaches('RolledBack', {
      version,
      wave: 'prod',
      failures: [{ cluster: 'prod', message: expect.stringMatching(/^driver: .*volume/) }],
      versions: ['driver', 'snapshotter', 'api'].map((addon) => ({ addon, version: 'v1', clusters: 3 })),
    });
    expect(message).toContain('Returned 3 clusters');
    await eventually(async () => expect(await everything()).toEqual(before));
    const written = rig.management
      .writes()
      .slice(writtenBefore)
      .filter(({ verb, resource, subresource }) => verb === 'update' && resource === 'addons' && !subresource);
    for (const cluster of Object.keys(targets)) {
      const order = written.filter(({ name }) => name.endsWith(cluster)).map(({ name }) => name.split('-')[1]);
      expect(order.filter((addon, index) => addon !== order[index - 1])).toEqual([
        'api',
        'snapshotter',
        'driver',
        'snapshotter',
        'api',
      ]);
    }
    expect(await succeeds(['history', 'addonset/csi'])).toMatch(
      /driver=v1 +Complete +3\s+snapshotter=v1[^]*driver=v2 +RolledBack +0[^]*ClusterReverted .*go back on prod/,
    );
  },
);

describe.concurrent('on one API server', () => {
  const app = (name, spec) => listed(name, { source: inline(configMap(name)), health: NOW, ...spec });

  test('commands and signals change several addons at once, and a wrong list is refused', async () => {
    await registerClusters(rig, 'mesh', { a: 'prod' });
    const addons = [app('base'), app('istiod', { dependsOn: [{ name: 'base' }] })];
    const set = await SetHandle.create(rig, 'mesh', { addons });
    await set.reaches('Complete', { Ready: 'True' });
    await succeeds(['upgrade', 'addonset/mesh', '--to', 'base=v2', '--to', 'istiod=v2', '--wait']);
    await succeeds(['upgrade', 'addonset/mesh', '--to', 'base=v2']);
    expect((await set.get()).metadata.generation).toBe(2);
    await set.workflow.signal('upgrade', { versions: { istiod: 'v3' }, ifGeneration: 2 });
    await set.reaches('Complete', { version: 'base=v2, istiod=v3' });
    expect(await succeeds(['status', 'addonset/mesh'])).toMatch(/base +v2 +v2 \(1\)\s+istiod +v3 +v3 \(1\)/);
    expect(await set.timeline()).toContain('Update mesh-a/istiod (wave rest)');
    expect(samplesOf((await operator.get('/metrics')).body)).toContainEqual({
      name: 'fitout_addonset_versions',
      ...{ addonset: 'fitout-system/mesh', addon: 'istiod', version: 'v3', value: 1 },
    });

    expect((await rig.fitout(['upgrade', 'addonset/mesh', '--to', 'v4'])).stderr).toContain('must be ADDON=VERSION');
    await set.workflow.signal('upgrade', 'v4');
    await set.workflow.signal('upgrade', { versions: { base: 'v4', gateway: 'v4' } });
    for (const why of ['the set has spec.addons', 'no addon gateway; it has base, istiod'])
      await set.hasEvent({ reason: 'SignalRejected', message: expect.stringContaining(why) });
    await expect(set.patch({ addons: [app('base'), app('base')] })).rejects.toThrow('Duplicate value');
    await expect(set.patch({ template: { spec: app('x').spec } })).rejects.toThrow('exactly one of template, addons');
    await set.patch({ addons: [app('base', { dependsOn: [{ name: 'istiod' }] }), addons[1]] });
    await set.reaches('Halted', { reason: 'DependencyCycle', version: 'base=v2, istiod=v3' });

    await set.remove();
    const deleted = rig.management
      .writes()
      .filter(({ verb, namespace }) => verb === 'delete' && namespace === 'mesh-a');
    expect(deleted.map(({ name }) => name)).toEqual(['istiod', 'base']);
  });

  test('an override that names an addon changes only that addon, and only on its clusters', async () => {
    await registerClusters(rig, 'part', { a: 'prod', b: 'prod' });
    await rig.management.apply(configMap('part-zone', { 'values.yaml': 'ZONE: east' }, here));
    const data = { runs: '${VERSION} ${SIZE} ${ZONE}' };
    const addons = ['one', 'two'].map((name) =>
      app(name, { source: inline(configMap(name, data)), values: { SIZE: 'small' } }),
    );
    const override = {
      clusters: ['part-b'],
      addon: 'two',
      version: 'v2',
      values: { SIZE: 'large' },
      valuesFrom: [{ kind: 'ConfigMap', name: 'part-zone' }],
      patches: [{ target: { kind: 'ConfigMap' }, patch: 'data: {patched: here}' }],
    };
    const set = await SetHandle.create(rig, 'part', { addons, overrides: [override] });
    await set.reaches('Complete', { Ready: 'True' });

    const dataOf = async (key) => (await rig.management.get('ConfigMap', key)).data;
    expect(await dataOf('part-b/two')).toEqual({ runs: 'v2 large east', patched: 'here' });
    for (const key of ['part-a/one', 'part-a/two', 'part-b/one'])
      expect(await dataOf(key), key).toEqual({ runs: 'v1 small ${ZONE}' });
    expect((await set.members()).map(({ spec }) => spec.releaseName)).toEqual(['one', 'one', 'two', 'two']);
  });

  test('an undo brings back an addon that was taken out, and leaves what an added one had adopted', async () => {
    await registerClusters(rig, 'list', { a: 'prod' });
    const theirs = configMap('theirs', { from: 'before' });
    await rig.management.apply(namespace('list-a'), { ...theirs, metadata: { name: 'theirs', namespace: 'list-a' } });
    // It needs the version of base that the undo only brings back after it.
    const old = app('old', { dependsOn: [{ name: 'base', version: '${VERSION}' }] });
    const set = await SetHandle.create(rig, 'list', { addons: [app('base'), old] });
    await set.reaches('Complete', { Ready: 'True' });
    const contents = async () => (await objectsIn(rig.management, 'list-a')).map(({ uid, ...object }) => object);
    const before = await contents();

    const addons = [app('base', { version: 'v2' }), app('new', { source: inline(theirs, configMap('new')) })];
    const { apiVersion, kind, spec } = await set.get();
    const input = yaml({ apiVersion, kind, metadata: { name: 'list' }, spec: { ...spec, addons } });
    expect((await rig.fitout(['diff', '-f', '-'], { input })).stdout).toMatch(
      /list-a\/base \(changed\)[^]*list-a\/new \(created\)[^]*list-old-list-a\n[^]*list-a\/old \(deleted\)/,
    );
    expect((await succeeds(['render', '-f', '-'], { input })).match(/^# .*/gm)).toEqual(
      ['base', 'new'].map((addon) => `# Addon fitout-system/list-${addon}-list-a`),
    );
    await set.patch({ addons });
    await set.reaches('Complete', { Ready: 'True' });
    expect(await rig.management.get('ConfigMap', 'list-a/old')).toBeUndefined();
    expect(ownerOf(await rig.management.get('ConfigMap', 'list-a/theirs'))).toBe('fitout-system.list-new-list-a');

    await succeeds(['rollback', 'addonset/list', '--wait']);
    expect(await contents()).toEqual(before);
  });

  test('sets are folded into one with no write to their cluster, though their branch has moved', async () => {
    const sources = await startSources(rig);
    const url = await sources.commit('cni', 'one', { 'app.yaml': yaml(deployment('cni', { image: 'cni:1' })) });
    await rig.management.apply(
      secret('git-login', LOGIN, here),
      configMap('dns-values', { 'values.yaml': 'A: b' }, here),
    );
    await rig.register('edge', rig.canary.cluster.kubeconfig, { labels: { fold: 'yes' } });
    const clusterSelector = { matchLabels: { fold: 'yes' } };
    const templates = {
      cni: { source: { git: { url, ref: 'main', secretRef: { name: 'git-login' } } }, health: NOW },
      dns: {
        source: inline(deployment('dns')),
        valuesFrom: [{ kind: 'ConfigMap', name: 'dns-values' }],
        dependsOn: [{ addonSet: 'cni' }],
        health: NOW,
      },
    };
    const [cni, dns] = await Promise.all(
      Object.entries(templates).map(([name, template]) => SetHandle.create(rig, name, { template, clusterSelector })),
    );
    for (const set of [cni, dns]) await set.reaches('Complete', { Ready: 'True' });
    await sources.commit('cni', 'two', { 'app.yaml': yaml(deployment('cni', { image: 'moved:1' })) });
    const writes = () => rig.canary.writes().filter(({ namespace }) => namespace === 'edge');
    const before = writes();

    // The set cni takes the other in, so both a set's own members and another's are covered.
    const addons = Object.entries(templates).map(([name, template]) => listed(name, template, name));
    await cni.patch({ template: null, addons });
    const { message } = await cni.reaches('Halted', { reason: 'FormerSetExists' });
    await rig.management.kubectl(/"kubectl (.*)"/.exec(message)[1].split(' '));
    await cni.reaches('Complete', { Ready: 'True', version: 'cni=v1, dns=v1' });
    await eventually(async () =>
      expect(
        (await cni.members()).map(({ metadata, status }) => [
          metadata.name,
          metadata.labels['fitout.dev/addon'],
          status.revision,
        ]),
      ).toEqual([
        ['cni-edge', 'cni', 1],
        ['dns-edge', 'dns', 1],
      ]),
    );
    expect(writes()).toEqual(before);

    await succeeds(['refresh', 'addonset/cni', '--addon', 'cni', '--wait']);
    expect(imageOf(await rig.canary.get('Deployment', 'edge/cni'))).toBe('moved:1');
  });

  test('a restored set waits for the member of each addon, and can still be rolled back', async () => {
    await registerClusters(rig, 'saved', { a: 'prod' });
    const set = await SetHandle.create(rig, 'saved', { addons: [app('one'), app('two')] });
    await set.reaches('Complete', { Ready: 'True' });
    await set.workflow.signal('upgrade', { versions: { one: 'v2', two: 'v2' } });
    await set.reaches('Complete', { Ready: 'True', version: 'one=v2, two=v2' });
    const backup = (await backUp(rig.management)).filter(({ kind, metadata: { name } }) =>
      kind === 'AddonSet' ? name === 'saved' : name.startsWith('fitout.addonset.saved.'),
    );
    const member = set.child('two-saved-a');
    await rig.management.kubectl(['delete', 'addonset', 'saved', '--cascade=orphan', '-n', here.namespace]);
    const late = (await backUp(rig.management)).filter(({ metadata }) => metadata.name.includes(member.name));
    await forceDelete(rig.management, await member.get());
    await eventually(async () => expect(await member.records()).toEqual([]));

    await restoreBackup(rig.management, backup.toReversed());
    await set.reaches('Progressing', {
      reason: 'Restoring',
      message: expect.stringContaining(`for Addon ${member.name}.`),
    });
    await restoreBackup(rig.management, late.toReversed());
    await set.reaches('Complete', { Ready: 'True' });
    await set.workflow.signal('rollback');
    await set.reaches('RolledBack', { versions: ['one', 'two'].map((addon) => ({ addon, version: 'v1' })) });
  });

  test("an Addon waits for its dependency's version, but not to roll back", async () => {
    const spec = (name) => ({ version: '1.29.0', source: inline(configMap(name)), health: NOW });
    const base = await rig.running('crds', spec('crds'));
    const dependant = await rig.running('pilot', {
      ...spec('pilot'),
      dependsOn: [{ name: 'crds', version: '~${VERSION}' }],
    });
    await dependant.patch({ version: '1.30.0' });
    await dependant.reaches('Pending', { message: expect.stringContaining('runs 1.29.0, and must run ~1.30.0') });
    await base.patch({ version: '1.30.2' });
    await dependant.passes('1.30.0');
    await dependant.patch({ version: '1.29.0' });
    await dependant.passes('1.29.0');
  });
});
