import { createHash, randomBytes } from 'node:crypto';
import * as lossless from 'lossless-json';
import { isRecord } from '../api/object.js';

const LONG_INTEGER = /[:,[]\s*-?\d{16,}\s*[,\]}]/;

/** Like `JSON.parse`, but an int64 that a number would round becomes a bigint, and errors quote none of the text. */
export function parseJson(text: string): unknown {
  try {
    if (!LONG_INTEGER.test(text)) return JSON.parse(text);
    return lossless.parse(text, null, (digits) =>
      lossless.isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits),
    );
  } catch (error) {
    // One object that is nested too deeply for the exact parser must not break a watch that others share.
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

/** 128 bits of SHA-256 in hex. The order of keys does not count. What is nested too deeply to walk never equals anything. */
export function digestOf(value: unknown): string {
  try {
    return createHash('sha256').update(canonical(value)).digest('hex').slice(0, 32);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return randomBytes(16).toString('hex');
  }
}

function canonical(value: unknown): string {
  return JSON.stringify([value], (_key, item: unknown) => {
    if (typeof item === 'bigint') return { int64: String(item) };
    return isRecord(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  });
}
