import { gunzipSync, gzipSync } from 'node:zlib';

const ledgerKey = ({ namespace, name }) => `${namespace}/fitout.addon.${name}.ledger`;

export async function readLedger(addon) {
  const { data } = await addon.rig.management.get('Secret', ledgerKey(addon));
  return JSON.parse(gunzipSync(Buffer.from(data['json.gz'], 'base64')));
}

export function writeLedger(addon, ledger) {
  const data = { 'json.gz': gzipSync(JSON.stringify(ledger)).toString('base64') };
  return addon.rig.management.patch('Secret', ledgerKey(addon), { data });
}

/** The Secrets that hold one revision of an addon. */
export async function revisionSecrets(addon, revision) {
  return (await addon.records()).filter(({ metadata }) => metadata.name.includes(`.r${revision}-`));
}

/** Deletes an object as an impatient administrator does, by removing its finalizers first. */
export async function forceDelete(kube, { kind, metadata: { namespace, name } }) {
  await kube.patch(kind, { namespace, name }, { metadata: { finalizers: null } });
  await kube.delete(kind, { namespace, name });
}
