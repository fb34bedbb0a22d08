import { gunzipSync, gzipSync } from 'node:zlib';

const keyOf = (set) => `${set.namespace}/fitout.addonset.${set.name}.rollout`;

/** A set's record, or undefined if it has none. */
export async function recordOf(set) {
  const secret = await set.rig.management.get('Secret', keyOf(set));
  return secret && JSON.parse(gunzipSync(Buffer.from(secret.data['json.gz'], 'base64')));
}

export function replaceRecord(set, record) {
  const data = { 'json.gz': gzipSync(JSON.stringify(record)).toString('base64') };
  return set.rig.management.patch('Secret', keyOf(set), { data });
}
