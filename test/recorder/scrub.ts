import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { LOGIN } from '../support/source-servers.js';

const localPaths = (rig) => [rig.dir, join(import.meta.dirname, '../..'), homedir()].filter((path) => path.length > 1);

/** Removes the machine's paths, identities and stack traces from a history in JSON. Replay reads none of them. */
export function scrub(history, rig) {
  const paths = localPaths(rig);
  const clean = (json) =>
    JSON.parse(json, (key, value) => {
      if (key === 'stackTrace') return undefined;
      if (/identity$/i.test(key) && typeof value === 'string') return 'recorder';
      if (value?.kind === 'TASK_QUEUE_KIND_STICKY') return { ...value, name: 'sticky' };
      if (value?.data && value.metadata?.encoding === btoa('json/plain')) {
        const data = JSON.stringify(clean(Buffer.from(value.data, 'base64').toString()));
        return { ...value, data: Buffer.from(data).toString('base64') };
      }
      return typeof value === 'string' ? paths.reduce((text, path) => text.replaceAll(path, '…'), value) : value;
    });
  return clean(JSON.stringify(history));
}

/** Lists every string in a value, along with its decoded text if it is base64 or gzip. */
function textsIn(value) {
  if (typeof value !== 'string') return Object.values(value ?? {}).flatMap(textsIn);
  const bytes = Buffer.from(value, 'base64');
  if (bytes.toString('base64') !== value) return [value];
  return [value, (value.startsWith('H4sI') ? gunzipSync(bytes) : bytes).toString()];
}

/** Lists the kinds of private text that a recording still holds. */
export function leaksIn(release, rig) {
  const text = textsIn(release).join('\n');
  const host = hostname();
  const forbidden = {
    'a path': [...localPaths(rig).map((path) => `${path}/`), 'node_modules', 'file://'],
    // A short host name could be any word, so it is matched only as Temporal writes it, after an @.
    'the host name': [host.length < 12 ? `@${host}` : host],
    'a credential': [LOGIN.password, '-----BEGIN', ...rig.management.cluster.kubeconfig.match(/[\w+/-]{32,}/g)],
  };
  return Object.keys(forbidden).filter((kind) => forbidden[kind].some((secret) => text.includes(secret)));
}
