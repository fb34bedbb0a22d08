// A link's mirror is a Secret in the Addon's namespace. It holds the guest's settings, for renders to read, and lists
// the entries that may have been written to the guest. It has no owner reference, because it must outlive the Addon
// until those entries are removed.
import { z } from 'zod';
import { LOG_LEVELS } from '../../api/hypershift.js';
import { GROUP } from '../../api/names.js';
import type { KubeClient } from '../../kube/client.js';
import { ignoring } from '../../kube/errors.js';
import { digestOf } from '../../kube/json.js';
import { pathOf, SECRETS } from '../../kube/paths.js';
import { entriesOf, type DataObject } from '../../kube/reader.js';
import { parseStored } from './link.js';

export const MIRROR_LABEL = `${GROUP}/guest-mirror`;
const KEY = 'mirror.json';

/** Other variables are dropped: a guest's administrator must not set arbitrary ones on the management cluster. */
export const proxyVariables = z.object({
  HTTPS_PROXY: z.string().optional(),
  HTTP_PROXY: z.string().optional(),
  NO_PROXY: z.string().optional(),
});
export type ProxyVariables = z.output<typeof proxyVariables>;

const settings = z.object({ removed: z.boolean(), logLevel: z.enum(LOG_LEVELS), proxy: proxyVariables });

/** The settings that come from the guest's Storage, or else from the spec. The proxy's URLs can hold passwords. */
export type Settings = z.output<typeof settings>;

const generationKey = z.object({ group: z.string(), resource: z.string(), namespace: z.string(), name: z.string() });
/** The key of an entry in the guest's `status.generations`. */
export type GenerationKey = z.output<typeof generationKey>;

const mirror = z.object({
  link: z.object({ name: z.string(), addon: z.string(), guestCluster: z.string(), conditionPrefix: z.string() }),
  settings: settings.optional(),
  /** The entries of the guest's `status.generations` that Fitout may have written. */
  tracked: z.array(generationKey),
});
export type Mirror = z.output<typeof mirror>;

export function decodeMirror(secret: DataObject | undefined): Mirror | undefined {
  return parseStored(mirror, secret && entriesOf(secret).get(KEY)?.toString());
}

/** Reads and writes one mirror. Every write is a compare-and-swap against the version last read or written. */
export class MirrorStore {
  private constructor(
    private readonly management: KubeClient,
    private readonly key: { namespace: string; name: string },
    private secret: DataObject | undefined,
  ) {}

  static async read(management: KubeClient, key: { namespace: string; name: string }): Promise<MirrorStore> {
    return new MirrorStore(management, key, await management.get<DataObject>(pathOf(SECRETS, key)));
  }

  get content(): Mirror | undefined {
    return decodeMirror(this.secret);
  }

  async write(content: Mirror): Promise<void> {
    if (digestOf(content) === digestOf(this.content)) return;
    const { management, key, secret } = this;
    const body = {
      metadata: { ...key, resourceVersion: secret?.metadata.resourceVersion, labels: { [MIRROR_LABEL]: 'true' } },
      data: { [KEY]: Buffer.from(JSON.stringify(content)).toString('base64') },
    };
    this.secret = await (secret
      ? management.patch<DataObject>(pathOf(SECRETS, key), body)
      : management.request<DataObject>({ method: 'POST', path: pathOf(SECRETS, { namespace: key.namespace }), body }));
  }

  async delete(): Promise<void> {
    if (!this.secret) return;
    const { uid, resourceVersion } = this.secret.metadata;
    const body = { preconditions: { uid, resourceVersion } };
    await this.management.request({ method: 'DELETE', path: pathOf(SECRETS, this.key), body }).catch(ignoring(404));
  }
}
