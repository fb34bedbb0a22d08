import { LRUCache } from 'lru-cache';
import { invalid, refusal } from '../api/fault.js';
import type { AddonRef } from '../api/names.js';
import { isRecord } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { digestOf, stringifyJson } from '../kube/json.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import type { DataObject } from '../kube/reader.js';
import { pack, payloadOf, Records, unpack } from '../records/secrets.js';
import type { SetRecord, Template } from './model.js';

const FORMAT = 1;
const RECORD = 'rollout';
const MAX_TEMPLATE_BYTES = 1_000_000;

export function templateCache(): LRUCache<string, Template> {
  return new LRUCache({ maxSize: 16 * 2 ** 20, sizeCalculation: (template) => stringifyJson(template).length });
}

/**
 * The Secrets beside a set: its record, and each template that a cluster has or may return to. They go by the set's
 * name, as its Addons do, so a set that is restored from a backup carries on.
 */
export class SetStore {
  readonly #records: Records;
  #secret?: DataObject;

  constructor(
    private readonly client: KubeClient,
    private readonly ref: AddonRef,
    private readonly namespace: string,
    private readonly templates: LRUCache<string, Template>,
  ) {
    this.#records = new Records(client, ref, namespace);
  }

  /** Changes with each write of the record. */
  get version(): string {
    return this.#secret?.metadata.resourceVersion ?? '';
  }

  async read(): Promise<SetRecord> {
    this.#secret = await this.#records.read(RECORD);
    return this.#secret ? (this.#open(RECORD, this.#secret) as unknown as SetRecord) : { revisions: {} };
  }

  /** Compare-and-swap against what was last read or written. */
  async write(record: SetRecord): Promise<void> {
    const fresh = this.#records.secretOf(RECORD, RECORD, await pack({ format: FORMAT, ...record }));
    const stored = this.#secret?.metadata;
    this.#secret = await this.client.request<DataObject>(
      stored
        ? { method: 'PUT', path: pathOf(SECRETS, stored), body: { ...fresh, metadata: stored } }
        : { method: 'POST', path: pathOf(SECRETS, { namespace: this.namespace }), body: fresh },
    );
  }

  async storeTemplate(template: Template): Promise<void> {
    const content = await pack({ format: FORMAT, ...template });
    if (content.length > MAX_TEMPLATE_BYTES)
      throw invalid('TooLarge', 'spec.template is too large to store. Move the manifests to a ConfigMap.');
    await this.#records.storePart(suffixOf(digestOf(template)), content);
  }

  /** `undefined` if it has been deleted. */
  async template(digest: string): Promise<Template | undefined> {
    const key = `${this.ref.key}/${digest}`;
    const secret = this.templates.has(key) ? undefined : await this.#records.read(suffixOf(digest));
    if (secret) this.templates.set(key, this.#open(suffixOf(digest), secret) as unknown as Template);
    return this.templates.get(key);
  }

  /** Deletes the templates that the record no longer has or, without a record, everything. */
  trim(record?: SetRecord): Promise<void> {
    const needed = Object.values(record?.revisions ?? {}).map(({ template }) => suffixOf(template));
    return this.#records.deleteAllBut(record ? [RECORD, ...needed] : []);
  }

  #open(suffix: string, secret: DataObject): Record<string, unknown> {
    const stored = unpack(payloadOf(secret));
    if (!isRecord(stored) || stored.format !== FORMAT) {
      throw refusal(
        'RecordUnreadable',
        `Secret ${this.namespace}/${this.#records.nameOf(suffix)} is damaged, or needs a newer Fitout.`,
      );
    }
    const { format, ...content } = stored;
    return content;
  }
}

function suffixOf(digest: string): string {
  return `t-${digest.slice(0, 16)}`;
}
