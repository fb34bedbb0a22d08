import { SetHandle } from '../../support/set.js';
import { RealAddon } from './addon.js';
import { kube, kubectl } from './cluster.js';

const NAMESPACE = 'fitout-system';

/**
 * An AddonSet with a canary wave and a production wave of one TargetCluster each, which undoes a rollout that fails.
 * Both TargetClusters lead to the cluster under test, and each has a namespace of its own name there.
 */
export class RealSet extends SetHandle {
  constructor(name) {
    super({ management: kube }, name);
    [this.canary, this.production] = [`${name}-a`, `${name}-b`].map(
      (cluster) => new RealAddon(`${name}-${cluster}`, cluster),
    );
  }

  /** Creates the set at `v1`, and waits until that has passed everywhere. If the test fails, its state is printed. */
  static async install({ onTestFailed }, name, template) {
    const set = new RealSet(name);
    onTestFailed(async () => {
      console.error(`AddonSet ${name}: ${JSON.stringify(await set.status(), undefined, 1)}`);
      await set.canary.printState();
    });
    const kubeconfigSecretRef = { name: await storeKubeconfig(name) };
    for (const stage of ['canary', 'production']) {
      await kube.apply({
        apiVersion: 'fitout.dev/v1alpha1',
        kind: 'TargetCluster',
        metadata: { name: set[stage].target, namespace: NAMESPACE, labels: { set: name, stage } },
        spec: { kubeconfigSecretRef },
      });
    }
    const waves = [{ name: 'canary', selector: { matchLabels: { stage: 'canary' } } }];
    await SetHandle.create(set.rig, name, { template, rollout: { onFailure: 'RollbackAll', waves } });
    await Promise.all([set.canary.passes('v1'), set.production.passes('v1')]);
    await set.reaches('Complete');
    return set;
  }
}

/** Stores a kubeconfig with which Fitout reaches its own cluster as its own ServiceAccount, and returns the Secret's name. */
async function storeKubeconfig(name) {
  const token = (await kubectl(['create', 'token', 'fitout', `--namespace=${NAMESPACE}`])).trim();
  const authority = (await kube.get('ConfigMap', `${NAMESPACE}/kube-root-ca.crt`)).data['ca.crt'];
  const cluster = { server: 'https://kubernetes.default.svc', 'certificate-authority-data': btoa(authority) };
  const kubeconfig = {
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
  const metadata = { name: `${name}-kubeconfig`, namespace: NAMESPACE };
  await kube.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { value: JSON.stringify(kubeconfig) } });
  return metadata.name;
}
