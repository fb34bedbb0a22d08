import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { outage } from '../api/fault.js';
import { isRecord, type KubeObject } from '../api/object.js';
import type { Release } from '../api/source.js';
import { stringifyJson } from '../kube/json.js';
import type { Ledger, RevisionRef } from './ledger.js';
import { pack, payloadOf, unpack, type Records } from './secrets.js';

/** What one render produced. Apply, repair and rollback all start from this. */
export interface Manifests {
  objects: KubeObject[];
  targetNamespace: string;
  /** Present for a chart. */
  release?: Release;
  /** The values that came from Secrets, so that they can be cut out of messages. */
  secrets?: string[];
}

const REVISION_FORMAT = 1;
/** A Secret holds 1 MiB. */
const PART_BYTES = 900_000;

export interface PackedRevision extends RevisionRef {
  manifests: Manifests;
  bytes: Buffer;
}

export async function packRevision({ objects, targetNamespace, release, secrets }: Manifests): Promise<PackedRevision> {
  const manifests = { objects, targetNamespace, release, secrets };
  const bytes = await pack({ format: REVISION_FORMAT, ...manifests });
  return { manifests, bytes, content: contentDigest(manifests), parts: Math.ceil(bytes.length / PART_BYTES) };
}

/** Sorting the keys of megabytes of CRDs would keep the event loop busy, and a render gives them in one order. */
function contentDigest(manifests: Manifests): string {
  return createHash('sha256').update(stringifyJson(manifests)).digest('hex').slice(0, 32);
}

/** Stored revisions never change, so the ones in use are kept parsed. Callers must not modify them. */
export class RevisionStore {
  readonly #cache = new LRUCache<string, Manifests>({
    maxSize: 32 * 2 ** 20,
    sizeCalculation: (manifests) => stringifyJson(manifests).length,
  });

  async store(records: Records, revision: number, packed: PackedRevision): Promise<void> {
    for (const [index, suffix] of suffixesOf(revision, packed).entries()) {
      await records.storePart(suffix, packed.bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES));
    }
    this.#cache.set(cacheKey(records, revision, packed), packed.manifests);
  }

  /** `undefined` if a part is missing or damaged. One that a later release wrote is not lost, so it throws. */
  async load(records: Records, ledger: Ledger, revision: number): Promise<Manifests | undefined> {
    const shelf = ledger.shelves[revision];
    if (!shelf) return undefined;
    const key = cacheKey(records, revision, shelf);
    const cached = this.#cache.get(key);
    if (cached) return cached;

    const parts = await Promise.all(suffixesOf(revision, shelf).map((suffix) => records.read(suffix)));
    const stored = unpack(Buffer.concat(parts.map((part) => (part ? payloadOf(part) : Buffer.alloc(0)))));
    if (!isRecord(stored)) return undefined;
    const { format, ...manifests } = stored as unknown as Manifests & { format: unknown };
    if (typeof format === 'number' && format > REVISION_FORMAT) {
      throw outage('RevisionUnreadable', `Revision ${revision} has format ${format}, which needs a newer Fitout.`);
    }
    if (format !== REVISION_FORMAT || contentDigest(manifests) !== shelf.content) return undefined;
    this.#cache.set(key, manifests);
    return manifests;
  }

  /** Deletes the Secrets of every revision that the ledger no longer has. */
  trim(records: Records, { shelves }: Ledger): Promise<void> {
    const needed = Object.entries(shelves).flatMap(([revision, shelf]) => suffixesOf(Number(revision), shelf));
    return records.deleteAllBut(['ledger', ...needed]);
  }
}

function suffixesOf(revision: number, { content, parts }: RevisionRef): string[] {
  return Array.from({ length: parts }, (_, index) => `r${revision}-${content.slice(0, 8)}-${index + 1}`);
}

function cacheKey(records: Records, revision: number, { content }: RevisionRef): string {
  return `${records.namespace}/${records.nameOf(`r${revision}`)}/${content}`;
}
