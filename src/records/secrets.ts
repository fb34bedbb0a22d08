import { promisify } from 'node:util';
import { gunzipSync, gzip } from 'node:zlib';
import { refusal } from '../api/fault.js';
import { RECORD_FINALIZER, RECORD_LABEL, RECORD_OF_LABEL, splitKey, type AddonRef } from '../api/names.js';
import { describe, isRecord, refOf } from '../api/object.js';
import { METADATA_ONLY, type KubeClient } from '../kube/client.js';
import { createIfAbsent, ignoring, retryingConflicts } from '../kube/errors.js';
import { rethrowAsFault } from '../kube/faults.js';
import { parseJson, stringifyJson } from '../kube/json.js';
import { ownerOf, shorten } from '../kube/naming.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import type { DataObject } from '../kube/reader.js';
import { emptyLedger, LEDGER_FORMAT, type Ledger } from './ledger.js';

const KEY = 'json.gz';
/** Lets the starter find the workflow for a ledger whose resource is gone. */
const ADDON_ANNOTATION = 'fitout.dev/addon';
/** Several times the size of the ledger of the largest revision that is allowed. */
const MAX_LEDGER_BYTES = 8 * 2 ** 20;
export const LEDGER_SELECTOR = `${RECORD_LABEL}=ledger`;

export async function pack(value: unknown): Promise<Buffer> {
  return promisify(gzip)(stringifyJson(value));
}

/** Decompresses and parses a record. Returns `undefined` if it is damaged. */
export function unpack(packed: Buffer, maxOutputLength = 256 * 2 ** 20): unknown {
  try {
    return parseJson(gunzipSync(packed, { maxOutputLength }).toString());
  } catch {
    return undefined;
  }
}

export function payloadOf(secret: DataObject): Buffer {
  return Buffer.from(secret.data?.[KEY] ?? '', 'base64');
}

/**
 * Throws if the ledger cannot be read. It must not be overwritten then, since it may be the only record of what is
 * installed.
 */
export function decodeLedger(secret: DataObject): Ledger {
  const ledger = unpack(payloadOf(secret), MAX_LEDGER_BYTES);
  if (isRecord(ledger) && ledger.format === LEDGER_FORMAT) return ledger as unknown as Ledger;
  const why =
    isRecord(ledger) && typeof ledger.format === 'number'
      ? `has format ${ledger.format}, which needs a newer Fitout`
      : 'is not a readable ledger. Restore it, or remove its finalizer and delete it to start a new one';
  throw refusal('LedgerUnreadable', `${describe(refOf(secret))} ${why}.`);
}

export function addonOfLedger({ metadata }: DataObject): AddonRef | undefined {
  const [, kind, key] = /^([^/]+)\/(.+)$/.exec(metadata.annotations?.[ADDON_ANNOTATION] ?? '') ?? [];
  return kind && key ? { kind, key } : undefined;
}

/** The Secrets beside one resource that hold its ledger and revisions. */
export class Records {
  #ledger?: { secret: DataObject | undefined };
  /** Whether an update has dropped revisions, or replaced the ledger of an earlier resource of this name. */
  mayHaveUnusedRevisions = false;

  constructor(
    private readonly client: KubeClient,
    private readonly ref: AddonRef,
    readonly namespace: string,
  ) {}

  /** Returns an empty ledger if there is none, or if it belonged to an earlier resource of this name. */
  async readLedger(uid: string): Promise<Ledger> {
    this.#ledger = { secret: await this.read('ledger') };
    return this.#cachedLedger(uid);
  }

  /** Updates the ledger by compare-and-swap. If someone else wrote first, `change` runs again on the newer ledger. */
  updateLedger(uid: string, change: (ledger: Ledger) => Ledger): Promise<Ledger> {
    return retryingConflicts(async () => {
      const before = this.#ledger ? this.#cachedLedger(uid) : await this.readLedger(uid);
      const ledger = change(before);
      const stored = this.#ledger?.secret?.metadata;
      const dropped = Object.keys(before.shelves).some((revision) => !(revision in ledger.shelves));
      this.mayHaveUnusedRevisions ||= dropped || (stored !== undefined && before.epoch === 0);
      const fresh = this.secretOf('ledger', 'ledger', await pack(ledger));
      this.#ledger = undefined;
      const secret = await this.client.request<DataObject>(
        stored
          ? { method: 'PUT', path: pathOf(SECRETS, stored), body: { ...fresh, metadata: stored } }
          : { method: 'POST', path: pathOf(SECRETS, { namespace: this.namespace }), body: fresh },
      );
      this.#ledger = { secret };
      return ledger;
    }).catch(this.#asFault('ledger'));
  }

  nameOf(suffix: string): string {
    return `${shorten(`fitout.${this.ref.kind}.${splitKey(this.ref.key).name}`, 220)}.${suffix}`;
  }

  read(suffix: string): Promise<DataObject | undefined> {
    const path = pathOf(SECRETS, { namespace: this.namespace, name: this.nameOf(suffix) });
    return this.client.get<DataObject>(path).catch(this.#asFault(suffix));
  }

  /**
   * Creates an immutable Secret. The suffix must depend on the content, because an existing Secret is assumed to be the
   * same.
   */
  async storePart(suffix: string, content: Buffer): Promise<void> {
    const body = { ...this.secretOf(suffix, 'revision', content), immutable: true };
    const path = pathOf(SECRETS, { namespace: this.namespace });
    await createIfAbsent(() => this.client.request({ method: 'POST', path, body })).catch(this.#asFault(suffix));
  }

  /**
   * Deletes the records whose suffixes are not listed, the ledger last. If `suffixes` is a function, it is called after
   * the records have been listed. A worker that had stalled then cannot delete what another has stored meanwhile.
   */
  async deleteAllBut(suffixes: string[] | (() => Promise<string[]>)): Promise<void> {
    const { items } = await this.client
      .list({
        path: pathOf(SECRETS, { namespace: this.namespace }),
        query: { labelSelector: `${RECORD_OF_LABEL}=${ownerOf(this.ref)}` },
        headers: METADATA_ONLY,
      })
      .catch(this.#asFault('*'));
    const keep = new Set((Array.isArray(suffixes) ? suffixes : await suffixes()).map((suffix) => this.nameOf(suffix)));
    const isLedger = ({ name }: { name: string }) => Number(name === this.nameOf('ledger'));
    const unwanted = items.map(({ metadata }) => metadata).filter(({ name }) => !keep.has(name));
    for (const { name, uid, finalizers = [] } of unwanted.sort((a, b) => isLedger(a) - isLedger(b))) {
      const path = pathOf(SECRETS, { namespace: this.namespace, name });
      await this.client
        .patch(path, { metadata: { uid, finalizers: finalizers.filter((other) => other !== RECORD_FINALIZER) } })
        .then(() => this.client.request({ method: 'DELETE', path, body: { preconditions: { uid } } }))
        .catch(ignoring(404))
        .catch(rethrowAsFault({ kind: 'Secret', namespace: this.namespace, name }));
    }
  }

  secretOf(suffix: string, record: 'ledger' | 'revision' | 'rollout', content: Buffer): DataObject {
    return {
      apiVersion: 'v1',
      kind: 'Secret',
      type: `fitout.dev/${record}`,
      metadata: {
        name: this.nameOf(suffix),
        namespace: this.namespace,
        labels: { [RECORD_LABEL]: record, [RECORD_OF_LABEL]: ownerOf(this.ref) },
        annotations: { [ADDON_ANNOTATION]: `${this.ref.kind}/${this.ref.key}` },
        finalizers: [RECORD_FINALIZER],
      },
      data: { [KEY]: content.toString('base64') },
    };
  }

  #cachedLedger(uid: string): Ledger {
    const secret = this.#ledger?.secret;
    const ledger = secret && decodeLedger(secret);
    return ledger?.uid === uid ? ledger : emptyLedger(uid);
  }

  #asFault(suffix: string): (error: unknown) => never {
    return rethrowAsFault({ kind: 'Secret', namespace: this.namespace, name: this.nameOf(suffix) });
  }
}
