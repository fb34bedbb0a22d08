// What must be true once the soak's faults have stopped. Each check throws while the operator still has work to do.
import { expect } from 'vitest';
import { AddonHandle } from '../addon.js';
import { readLedger } from '../ledger.js';
import { imageOf } from '../objects.js';
import { CLUSTERS, isBad } from './user.js';

const NAMESPACES = ['soak', ...Object.keys(CLUSTERS).map((name) => `fleet-${name}`)];
const describeStatus = ({ metadata, spec, status }) =>
  `${metadata.name} wants ${(spec.template?.spec ?? spec).version}: ${status.phase}, ${status.reason}, ${status.message}\n`;

export async function expectSettled(rig, user) {
  const { management } = rig;
  const [addons, sets] = await Promise.all(['Addon', 'AddonSet'].map((kind) => management.list(kind, 'fitout-system')));
  for (const resource of [...addons, ...sets]) {
    const { deletionTimestamp, annotations, generation } = resource.metadata;
    expect(
      [deletionTimestamp, annotations?.['fitout.dev/request'], resource.status.observedGeneration],
      describeStatus(resource),
    ).toEqual([undefined, undefined, generation]);
  }
  // An object that had drifted when the backup was taken is repaired only once a user has said so.
  const waiting = addons.filter(({ status }) => status.conditions.some(({ reason }) => reason === 'DiffersFromBackup'));
  for (const { metadata } of waiting) await user.request(new AddonHandle(rig, metadata.name), 'retry');
  expect(waiting.map(describeStatus)).toEqual([]);

  const installs = await Promise.all(addons.map((addon) => expectRightVersion(rig, addon)));
  expectSetAtRest(
    sets[0],
    addons.filter(({ metadata }) => metadata.labels?.['fitout.dev/set']),
  );
  await expectNothingLeft(management, installs);

  const records = await management.list('Secret', 'fitout-system', { labelSelector: 'fitout.dev/record' });
  expect(new Set(records.map(({ metadata }) => metadata.annotations['fitout.dev/addon']))).toEqual(
    new Set([...addons, ...sets].map(({ kind, metadata }) => `${kind.toLowerCase()}/fitout-system/${metadata.name}`)),
  );
}

/** The cluster runs the version that the status names. That is a bad one only if the status says why. */
async function expectRightVersion(rig, resource) {
  const { metadata, spec, status } = resource;
  const addon = new AddonHandle(rig, metadata.name);
  const [name, namespace] = spec.cluster === 'proxied' ? [metadata.name, 'soak'] : ['fleet', spec.cluster];
  const version = imageOf(await rig.management.get('Deployment', `${namespace}/${name}`))?.replace('app:', '');
  const { hold } = (await readLedger(addon)).progress;
  const about = `${describeStatus(resource)} runs ${version}, and has had ${JSON.stringify(status.history)}\n`;
  // A revision that was superseded before its first write may never have been stored.
  expect((await addon.records()).length, about).toBeLessThanOrEqual(status.history.length + 1);
  expect(version, about).toBeDefined();

  if (hold) {
    expect(version, about).toBe(status.history.find(({ revision }) => revision === hold.revision).version);
    if (!isBad(version)) expect(status, about).toMatchObject({ reason: 'RolledBack', version });
  } else if (!isBad(version)) {
    const expected = isBad(spec.version)
      ? { reason: 'UpgradeRolledBack' }
      : { reason: 'Healthy', version: spec.version };
    expect(status, about).toMatchObject({ version, ...expected });
  } else {
    expect(['Unhealthy', 'UpgradeFailed', 'RollbackFailed'], about).toContain(status.reason);
    const waysBack = status.history.filter((stored) => stored.healthyAt && !isBad(stored.version));
    if (status.reason !== 'RollbackFailed') expect(waysBack, about).toEqual([]);
  }
  return { name, namespace, version };
}

function expectSetAtRest(set, members) {
  if (!set) return expect(members.map(describeStatus)).toEqual([]);
  const about = [set, ...members].map(describeStatus).join('');
  const { version } = set.spec.template.spec;
  expect(isBad(version) ? ['RolledBack', 'Halted'] : ['RolledBack', 'Complete'], about).toContain(set.status.phase);
  if (set.status.phase !== 'Complete') return;
  expect(
    members.map(({ spec }) => spec.version),
    about,
  ).toEqual(Object.keys(CLUSTERS).map(() => version));
}

async function expectNothingLeft(management, installs) {
  for (const namespace of NAMESPACES) {
    const here = installs.filter((install) => install.namespace === namespace);
    const namesOf = async (kind) => (await management.list(kind, namespace)).map(({ metadata }) => metadata.name);
    for (const kind of ['Deployment', 'Secret']) expect(await namesOf(kind)).toEqual(here.map(({ name }) => name));
    // Nothing is pruned until some revision is healthy.
    const unpruned = here.filter(({ version }) => isBad(version)).map(({ name }) => name);
    expect((await namesOf('ConfigMap')).filter((name) => !unpruned.includes(name.split('-')[0])).sort()).toEqual(
      [
        ...(namespace === 'soak' ? ['foreign', 'unowned'] : []),
        ...here.filter(({ version }) => !isBad(version)).map(({ name, version }) => `${name}-${version}`),
      ].sort(),
    );
  }
}
