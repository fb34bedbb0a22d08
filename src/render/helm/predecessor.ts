import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { Fault, outage, refusal } from '../../api/fault.js';
import { describe, refOf } from '../../api/object.js';
import { HOOK_ANNOTATION } from '../../api/source.js';
import { METADATA_ONLY } from '../../kube/client.js';
import type { Connection } from '../../kube/connections.js';
import { ignoring } from '../../kube/errors.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { pathOf, SECRETS } from '../../kube/paths.js';
import { entriesOf, type DataObject } from '../../kube/reader.js';
import { LIMITS } from '../limits.js';
import type { Manifest } from '../manifests.js';
import { isGzip } from '../parse-job.js';
import { manifestsOf, type HelmRelease } from './template.js';

export type RenderCluster = Pick<Connection, 'client' | 'discovery'>;

/** A release that Helm itself installed. */
export interface Predecessor {
  record: HelmRelease;
  manifests: Manifest[];
}

/** These outlast an uninstall, so they do not show that a release is still there. */
const LASTING = ['CustomResourceDefinition', 'Namespace', 'PersistentVolume', 'PersistentVolumeClaim'];

/** Helm's latest record of the release, unless its objects are gone or the identity may not list Secrets. */
export async function findPredecessor(
  cluster: RenderCluster,
  name: string,
  namespace: string,
): Promise<Predecessor | undefined> {
  const { client } = cluster;
  const about = { kind: 'Helm release', namespace, name };
  const listed = await client
    .list({
      path: pathOf(SECRETS, { namespace }),
      query: { labelSelector: `owner=helm,name=${name}` },
      headers: METADATA_ONLY,
    })
    .catch(ignoring(403, 404))
    .catch(rethrowAsFault(about));
  const [latest] = (listed?.items ?? [])
    .map(({ metadata }) => metadata)
    .sort((a, b) => Number(b.labels?.version) - Number(a.labels?.version));
  const status = latest?.labels?.status ?? '';
  if (!latest || status === 'uninstalled') return undefined;
  if (/^(pending-\w+|uninstalling)$/.test(status)) {
    const advice = `Let Helm finish or, if it was interrupted, delete the Secret ${latest.name}`;
    throw outage('HelmReleaseBusy', `${describe(about)} is ${status}. ${advice}.`);
  }

  const secret = await client.request<DataObject>({ path: pathOf(SECRETS, latest) }).catch(rethrowAsFault(about));
  const predecessor = await decode(secret, describe(about));
  return (await isPresent(cluster, predecessor.manifests, namespace)) ? predecessor : undefined;
}

async function decode(secret: DataObject, name: string): Promise<Predecessor> {
  try {
    const packed = Buffer.from(entriesOf(secret).get('release')?.toString() ?? '', 'base64');
    const json = isGzip(packed) ? await promisify(gunzip)(packed, { maxOutputLength: LIMITS.sourceBytes }) : packed;
    const record = JSON.parse(String(json)) as HelmRelease;
    if (!Number.isInteger(record.version)) throw new RangeError();
    return { record, manifests: await manifestsOf(record, name) };
  } catch (error) {
    const why = error instanceof Fault ? error.message.replace(/\.$/, '') : 'it is damaged';
    throw refusal(
      'HelmReleaseUnreadable',
      `${describe(refOf(secret))}, the record of ${name}, cannot be read: ${why}.`,
    );
  }
}

/** Records stay behind when Fitout uninstalls what it once took over. What comes after that is a new install. */
async function isPresent(
  { client, discovery }: RenderCluster,
  manifests: Manifest[],
  namespace: string,
): Promise<boolean> {
  const telling = manifests
    .map(({ object }) => object)
    .filter(({ kind, metadata: { annotations = {} } }) => {
      return !LASTING.includes(kind) && !annotations[HOOK_ANNOTATION] && !annotations['helm.sh/resource-policy'];
    });
  for (const object of telling) {
    const ref = { namespace, ...refOf(object) };
    const resource = await discovery.findAnyVersion(ref).catch(rethrowAsFault(ref));
    if (resource && (await client.get(pathOf(resource, ref)).catch(rethrowAsFault(ref)))) return true;
  }
  return telling.length === 0;
}
