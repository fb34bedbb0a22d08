// Many TargetClusters, all of which are really the one API server.
import { once } from 'node:events';
import { createServer } from 'node:net';
import pLimit from 'p-limit';
import { stringify } from 'yaml';
import { fitout, namesOf } from './install.js';
import { FITOUT_API, isReady, onStage, seconds } from './stage.js';
import { manifestsOf, NAMESPACE } from './workload.js';

async function register(stage, names, kubeconfig) {
  const secret = { name: `${names[0]}-kubeconfig` };
  await stage.create('/api/v1/namespaces/fitout-system/secrets', {
    metadata: secret,
    stringData: { value: kubeconfig },
  });
  const cluster = (name) => ({
    apiVersion: 'fitout.dev/v1alpha1',
    kind: 'TargetCluster',
    metadata: { name },
    spec: { kubeconfigSecretRef: secret },
  });
  await pLimit(10).map(names, (name) => stage.create(`${FITOUT_API}/targetclusters`, cluster(name)));
}

/** Four addons on each of fifteen clusters: alone, beside five more clusters, and beside five that never answer. */
export async function isolation() {
  const results = {};
  for (const label of ['alone', 'beside 5 working clusters', 'beside 5 silent clusters']) {
    await onStage({ operator: true }, async (stage) => {
      const server = createServer((socket) => socket.on('error', () => undefined).unref());
      await once(server.listen(0, '127.0.0.1'), 'listening');
      stage.own({ stop: () => server.close() });
      const { kubeconfig, server: address } = stage.cluster;
      const [live, others] = [namesOf('live', 15), namesOf('other', label === 'alone' ? 0 : 5)];
      await register(stage, live, kubeconfig);
      const theirAddress = label.includes('silent') ? `https://127.0.0.1:${server.address().port}` : address;
      if (others.length > 0) await register(stage, others, kubeconfig.replace(address, theirAddress));

      const install = fitout(stage, (name) => ({
        cluster: name.replace(/-\w+$/, ''),
        source: { inline: manifestsOf(name) },
      }));
      for (const name of namesOf(live[0], 9).slice(4)) await install(name);
      results[`15 clusters, ${label} (s)`] = await seconds(() => {
        for (const name of others.flatMap((cluster) => namesOf(cluster, 4))) install(name).catch(() => undefined);
        return Promise.all(live.flatMap((cluster) => namesOf(cluster, 4)).map(install));
      });
      results[`15 clusters, ${label}, peak memory (MB)`] = stage.usage().peak;
    });
  }
  return results;
}

/** One set's first rollout, of one ConfigMap for each cluster, fifty at a time. */
export async function fleet(sizes = [100, 1000]) {
  const results = {};
  for (const size of sizes.map(Number)) {
    await onStage({ operator: true, auditLog: true }, async (stage) => {
      const names = namesOf('cluster', size);
      const clusters = await stage.mirror(`${FITOUT_API}/targetclusters`);
      await register(stage, names, stage.cluster.kubeconfig);
      await Promise.all(names.map((name) => clusters.until(name, isReady)));
      const sets = await stage.mirror(`${FITOUT_API}/addonsets`);
      const inline = stringify({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: '${cluster.name}' },
        data: { a: 'b' },
      });
      const spec = {
        clusterSelector: {},
        template: { spec: { version: '1', targetNamespace: NAMESPACE, source: { inline } } },
        rollout: { waves: [{ name: 'all', maxConcurrent: 50 }] },
      };

      const [before, writes] = [stage.usage(), stage.writes()];
      const total = await seconds(async () => {
        await stage.create(`${FITOUT_API}/addonsets`, {
          apiVersion: 'fitout.dev/v1alpha1',
          kind: 'AddonSet',
          metadata: { name: 'set' },
          spec,
        });
        await sets.until('set', isReady);
      });
      const record = await stage.client.get('/api/v1/namespaces/fitout-system/secrets/fitout.addonset.set.rollout');
      Object.assign(results, {
        [`set of ${size}, time for each cluster (ms)`]: (total * 1000) / size,
        [`set of ${size}, operator CPU for each cluster (ms)`]: ((stage.usage().cpu - before.cpu) * 1000) / size,
        [`set of ${size}, writes and dry runs for each cluster`]: (stage.writes() - writes) / size,
        [`set of ${size}, the set and its record (kB)`]: JSON.stringify([sets.items.get('set'), record]).length / 1000,
        [`set of ${size}, peak memory (MB)`]: stage.usage().peak,
      });
    });
  }
  return results;
}
