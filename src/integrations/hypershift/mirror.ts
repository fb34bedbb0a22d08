// A link's mirror is a Secret beside the Addon. It holds the guest's settings, for renders, and what may have been
// written to the guest. It has no owner, because it must outlast the Addon until those writes are taken back.
import { z } from 'zod';
import { GROUP } from '../../api/names.js';
import type { KubeClient } from '../../kube/client.js';
import { ignoring } from '../../kube/errors.js';
import { digestOf } from '../../kube/json.js';
import { pathOf, SECRETS } from '../../kube/paths.js';
import { entriesOf, type DataObject } from '../../kube/reader.js';
import { parseStored } from './link.js';
import { settings } from './settings.js';

export const MIRROR_LABEL = `${GROUP}/guest-mirror`;
const KEY = 'mirror.json';

const tracked = z.object({ group: z.string(), resource: z.string(), namespace: z.string(), name: z.string() });
/** The key of an entry in the guest's `status.generations`. */
export type Tracked = z.output<typeof tracked>;

const mirror = z.object({
  link: z.object({ name: z.string(), addon: z.string(), guestCluster: z.string(), conditionPrefix: z.string() }),
  settings: settings.optional(),
  tracked: z.array(tracked),
});
export type Mirror = z.output<typeof mirror>;

export function decodeMirror(secret: DataObject | undefined): Mirror | undefined {
  return parseStored(mirror, secret && entriesOf(secret).get(KEY)?.toString());
}

/** One mirror as it was read. Every write is a compare-and-swap against that reading. */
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
