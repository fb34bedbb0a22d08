import { createHash, randomBytes } from 'node:crypto';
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
 * Returns the first 128 bits of a value's SHA-256, in hex. The order of keys makes no difference. A value that is
 * nested too deeply to serialise gets a random digest, so that it equals nothing.
 */
export function digestOf(value: unknown): string {
  try {
    return createHash('sha256').update(canonicalJson(value)).digest('hex').slice(0, 32);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return randomBytes(16).toString('hex');
  }
}

function canonicalJson(value: unknown): string {
  return JSON.stringify([value], (_key, item: unknown) => {
    if (typeof item === 'bigint') return { int64: String(item) };
    return isRecord(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  });
}
