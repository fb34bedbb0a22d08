import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { LOGIN } from '../support/source-servers.js';

const placesOf = (rig) => [rig.dir, join(import.meta.dirname, '../..'), homedir()].filter((place) => place.length > 1);

/** A history, as JSON, without what tells of the machine. Replay reads none of it. */
export function scrub(history, rig) {
  const places = placesOf(rig);
  const clean = (json) =>
    JSON.parse(json, (key, value) => {
      if (key === 'stackTrace') return undefined;
      if (/identity$/i.test(key) && typeof value === 'string') return 'recorder';
      if (value?.kind === 'TASK_QUEUE_KIND_STICKY') return { ...value, name: 'sticky' };
      if (value?.data && value.metadata?.encoding === btoa('json/plain')) {
        const data = JSON.stringify(clean(Buffer.from(value.data, 'base64').toString()));
        return { ...value, data: Buffer.from(data).toString('base64') };
      }
      return typeof value === 'string' ? places.reduce((text, place) => text.replaceAll(place, '…'), value) : value;
    });
  return clean(JSON.stringify(history));
}

/** Every string in a value, and what it says if it is base64 or gzip. */
function textsIn(value) {
  if (typeof value !== 'string') return Object.values(value ?? {}).flatMap(textsIn);
  const bytes = Buffer.from(value, 'base64');
  if (bytes.toString('base64') !== value) return [value];
  return [value, (value.startsWith('H4sI') ? gunzipSync(bytes) : bytes).toString()];
}

/** Which kinds of private text a recording holds. */
export function leaksIn(release, rig) {
  const text = textsIn(release).join('\n');
  const host = hostname();
  const forbidden = {
    'a path': [...placesOf(rig).map((place) => `${place}/`), 'node_modules', 'file://'],
    // A short name could be any word, so it counts only where Temporal puts it.
    'the host name': [host.length < 12 ? `@${host}` : host],
    'a credential': [LOGIN.password, '-----BEGIN', ...rig.home.cluster.kubeconfig.match(/[\w+/-]{32,}/g)],
  };
  return Object.keys(forbidden).filter((kind) => forbidden[kind].some((secret) => text.includes(secret)));
}
