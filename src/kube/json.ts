import { createHash } from 'node:crypto';
import * as lossless from 'lossless-json';
import { isRecord } from '../api/object.js';

/** Matches a JSON integer of 16 digits or more, which a JavaScript number may not hold exactly. */
const LONG_INTEGER = /[:,[]\s*-?\d{16,}\s*[,\]}]/;

/**
 * Like `JSON.parse`, but an int64 that a number would round becomes a bigint, and errors quote none of the text.
 *
 * lossless-json parses only text that has such an integer, because it is too slow for every response. It takes 36 ms
 * for a list of 500 Deployments and 67 ms for a Secret of 1.2 MB, where this function takes 6 ms and 1.3 ms.
 */
export function parseJson(text: string): unknown {
  try {
    if (!LONG_INTEGER.test(text)) return JSON.parse(text);
    return lossless.parse(text, null, (digits) =>
      lossless.isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits),
    );
  } catch (error) {
    // lossless-json overflows the stack on deep nesting. Accept rounding then, so that one object cannot break a shared
    // watch.
    if (error instanceof RangeError) return JSON.parse(text);
    // eslint-disable-next-line preserve-caught-error -- the cause would quote the text
    throw new SyntaxError('not valid JSON');
  }
}

/** Like `JSON.stringify`, but writes a bigint as its digits. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return lossless.stringify(value) ?? 'null';
  }
}

/**
 * A digest ignores what is nested deeper than this. No manifest or values file may be that deep, but anyone can store
 * such an object in a cluster, and serialising it whole would overflow the stack.
 */
const MAX_DIGEST_DEPTH = 500;

/** Returns the first 128 bits of a value's SHA-256, in hex. The order of keys makes no difference. */
export function digestOf(value: unknown): string {
  return createHash('sha256').update(canonicalJson(value)).digest('hex').slice(0, 32);
}

/** safe-stable-stringify gives the same text, but takes twice as long on large CRDs: 70 ms against 35 ms. */
function canonicalJson(value: unknown): string {
  const depths = new Map<unknown, number>();
  return JSON.stringify([value], function (this: unknown, _key, item: unknown) {
    if (typeof item === 'bigint') return { int64: String(item) };
    if (typeof item !== 'object' || item === null) return item;
    const depth = (depths.get(this) ?? 0) + 1;
    if (depth > MAX_DIGEST_DEPTH) return null;
    const sorted = isRecord(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item;
    depths.set(sorted, depth);
    return sorted;
  });
}
