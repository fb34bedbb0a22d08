import { gunzipSync, gzipSync } from 'node:zlib';
import { named } from './releases.js';

function unborn({ metadata: { uid, resourceVersion, managedFields, ...metadata }, status, ...object }) {
  return { ...object, metadata };
}

/**
 * Puts recorded objects into a cluster on which no operator runs. An API server chooses uids, so the two that a ledger
 * holds, its resource's and its cluster's, are replaced. All else is as it was stored.
 */
export async function restore(kube, objects) {
  const create = async (object) => {
    const path = await kube.path(object.kind, { namespace: object.metadata.namespace });
    return kube.request({ method: 'POST', path, body: unborn(object) });
  };
  const isLedger = ({ type }) => type === 'fitout.dev/ledger';
  const created = [];
  for (const object of objects.filter((one) => !isLedger(one))) created.push(await create(object));

  const target = (await kube.get('Namespace', 'kube-system')).metadata.uid;
  for (const secret of objects.filter(isLedger)) {
    const ledger = JSON.parse(gunzipSync(Buffer.from(secret.data['json.gz'], 'base64')));
    const { name } = objects.find(({ metadata }) => metadata.uid === ledger.uid).metadata;
    const { uid } = named(created, 'Addon', name).metadata;
    const content = gzipSync(JSON.stringify({ ...ledger, uid, target }));
    await create({ ...secret, data: { 'json.gz': content.toString('base64') } });
  }
}
