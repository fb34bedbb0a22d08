// The soak's user, who keeps changing six Addons and one set. A version's name says how its pods behave.
import { expect } from 'vitest';
import { AddonHandle } from '../addon.js';
import { configMap, deployment, secret, yaml } from '../objects.js';
import { SetHandle, wave } from '../set.js';

export const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];
/** These take their manifests from a server, which may be slow or down. */
const SERVED = ['e', 'f'];
export const CLUSTERS = { a: 'canary', b: 'prod', c: 'prod' };
export const MARKER = 'marker-77c1d0b2';

export const isBad = (version) => !version.startsWith('v');

function manifests(name, version) {
  const behaviour = version.startsWith('flapping') ? { 'crash-after': '1s', 'restart-delay': '3s' } : undefined;
  return yaml(
    deployment(name, { image: `app:${version}`, behaviour }),
    configMap(`${name}-${version}`, {}),
    secret(name, { key: `${MARKER}-${version}` }),
  );
}

export class User {
  #changes = 0;
  /** What the source server answers in place of a file, while it misbehaves. */
  sourceFault = undefined;

  constructor(rig, sources, pick) {
    Object.assign(this, { rig, sources, pick, set: new SetHandle(rig, 'fleet') });
  }

  async begin() {
    await Promise.all(
      [...NAMES.map((name) => new AddonHandle(this.rig, name)), this.set].map((one) => this.#create(one)),
    );
  }

  async act() {
    const { rig, pick, set } = this;
    const resource = pick([...NAMES.map((name) => new AddonHandle(rig, name)), set, set]);
    const action = pick(['v', 'v', 'v', 'v', 'unpullable', 'flapping', 'rollback', 'retry', 'delete', 'drift']);
    if (!(await resource.get())) return this.#create(resource);
    await this.#change(resource, action).catch((error) => expect(error.message).toMatch(/^40[49]/));
  }

  request({ kind, key }, command) {
    const annotations = { 'fitout.dev/request': JSON.stringify({ command, id: `${++this.#changes}` }) };
    return this.rig.management.patch(kind, key, { metadata: { annotations } });
  }

  #change(resource, action) {
    const isSet = resource === this.set;
    if (action === 'delete') return resource.delete();
    if (action === 'rollback' || action === 'retry') return this.request(resource, action);
    if (action === 'drift')
      return this.rig.management.delete('Deployment', isSet ? 'fleet-b/fleet' : `soak/${resource.name}`);
    const spec = this.#specFor(resource.name, `${action}${++this.#changes}`);
    return isSet ? resource.template(spec) : resource.patch(spec);
  }

  #create({ name }) {
    const spec = this.#specFor(name, `v${++this.#changes}`);
    if (name !== this.set.name) return this.rig.addon(name, { ...spec, cluster: 'proxied', targetNamespace: 'soak' });
    const rollout = { waves: [wave('canary')], onFailure: 'RollbackAll' };
    return SetHandle.create(this.rig, name, { template: spec, rollout });
  }

  #specFor(name, version) {
    const text = manifests(name, version);
    const path = `/${name}/${version}.yaml`;
    this.sources.files.set(path, () => this.sourceFault?.(text) ?? text);
    return {
      version,
      source: SERVED.includes(name) ? { http: { url: this.sources.url + path } } : { inline: text },
      health: { timeout: isBad(version) ? '3s' : '1h', probation: '5s' },
      retry: { maxRetries: 1000, interval: '200ms', maxInterval: '1s' },
    };
  }
}
