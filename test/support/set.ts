import { AddonHandle } from './addon.js';

/** One AddonSet, as its user sees it. */
export class SetHandle extends AddonHandle {
  kind = 'AddonSet';
  /** One phase of a set spans several of its Addons', one wave after another. */
  patience = 180_000;

  /** Creates it at version `v1`, for the clusters labelled with its name, in a namespace for each on the target. */
  static async create(rig, name, { template, ...spec }) {
    const quick = { retry: { interval: '200ms', maxInterval: '1s', maxRetries: 1 } };
    // Each wave waits for probation, so it is short unless a test is about it.
    const health = { probation: '1s', ...template?.health };
    await rig.home.apply({
      apiVersion: 'fitout.dev/v1alpha1',
      kind: 'AddonSet',
      metadata: { name, namespace: 'fitout-system' },
      spec: {
        clusterSelector: { matchLabels: { set: name } },
        template: { spec: { version: 'v1', targetNamespace: '${cluster.name}', ...quick, ...template, health } },
        ...spec,
      },
    });
    return new SetHandle(rig, name);
  }

  template(spec) {
    return this.patch({ template: { spec } });
  }

  child(cluster) {
    return new AddonHandle(this.rig, `${this.name}-${cluster}`);
  }

  /** The version that each of its Addons asks for, by cluster. */
  async versions() {
    const children = await this.rig.home.list('Addon', this.namespace, {
      labelSelector: `fitout.dev/set=${this.name}`,
    });
    return Object.fromEntries(children.map(({ spec }) => [spec.cluster, spec.version]));
  }

  approve(wave, ...flags) {
    return this.rig.fitout(['approve', this.name, '--wave', wave, ...flags]);
  }
}
