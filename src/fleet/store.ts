import { LRUCache } from 'lru-cache';
import { invalid, refusal } from '../api/fault.js';
import type { AddonRef } from '../api/names.js';
import { isRecord } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { digestOf, stringifyJson } from '../kube/json.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import type { DataObject } from '../kube/reader.js';
import { pack, payloadOf, Records, unpack } from '../records/index.js';
import type { SetRecord, Template } from './model.js';

const FORMAT = 1;
const RECORD = 'rollout';
const MAX_TEMPLATE_BYTES = 1_000_000;

export function templateCache(): LRUCache<string, Template> {
  return new LRUCache({ maxSize: 16 * 2 ** 20, sizeCalculation: (template) => stringifyJson(template).length });
}

/**
 * Reads and writes the Secrets beside a set: its record, and each template that a cluster has or may be rolled back to.
 * Like members, they are tied to the set's name and not its uid, so a set that is restored from a backup carries on.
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

  /** The record's resource version, as last read or written. */
  get version(): string {
    return this.#secret?.metadata.resourceVersion ?? '';
  }

  async read(): Promise<SetRecord> {
    this.#secret = await this.#records.read(RECORD);
    return this.#secret ? (this.#decode(RECORD, this.#secret) as unknown as SetRecord) : { revisions: {} };
  }

  /** Writes the record. It fails with a conflict if the record has changed since this store last read or wrote it. */
  async write(record: SetRecord): Promise<void> {
    const secret = this.#records.secretOf(RECORD, RECORD, await pack({ format: FORMAT, ...record }));
    const stored = this.#secret?.metadata;
    this.#secret = await this.client.request<DataObject>(
      stored
        ? { method: 'PUT', path: pathOf(SECRETS, stored), body: { ...secret, metadata: stored } }
        : { method: 'POST', path: pathOf(SECRETS, { namespace: this.namespace }), body: secret },
    );
  }

  async storeTemplate(template: Template): Promise<void> {
    const content = await pack({ format: FORMAT, ...template });
    if (content.length > MAX_TEMPLATE_BYTES)
      throw invalid('TooLarge', 'spec.template is too large to store. Move the manifests to a ConfigMap.');
    await this.#records.storePart(templateSuffix(digestOf(template)), content);
  }

  /** Returns the template with this digest, or undefined if its Secret has been deleted. */
  async template(digest: string): Promise<Template | undefined> {
    const key = `${this.ref.key}/${digest}`;
    const secret = this.templates.has(key) ? undefined : await this.#records.read(templateSuffix(digest));
    if (secret) this.templates.set(key, this.#decode(templateSuffix(digest), secret) as unknown as Template);
    return this.templates.get(key);
  }

  /** Deletes the templates that the record does not refer to. Without a record, it deletes all the set's Secrets. */
  trim(record?: SetRecord): Promise<void> {
    const needed = Object.values(record?.revisions ?? {}).map(({ template }) => templateSuffix(template));
    return this.#records.deleteAllBut(record ? [RECORD, ...needed] : []);
  }

  #decode(suffix: string, secret: DataObject): Record<string, unknown> {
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

function templateSuffix(digest: string): string {
  return `t-${digest.slice(0, 16)}`;
}
