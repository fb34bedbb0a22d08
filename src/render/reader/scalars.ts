// kubectl resolves scalars with go-yaml v2 and then passes them through JSON. No stock schema gives the same result:
// it has YAML 1.1's booleans and octals, Go's number literals, and neither dates nor base 60.

/** Until it becomes JSON, an integer is a bigint and a float is a number: they differ as keys and under tags. */
export type Resolved = string | number | bigint | boolean | null;

const CORE = 'tag:yaml.org,2002:';
export const BINARY_TAG = `${CORE}binary`;
export const MERGE_TAG = `${CORE}merge`;

const spelt = (value: Resolved, words: string): [string, Resolved][] => words.split(' ').map((word) => [word, value]);
const WORDS = new Map([
  ...spelt(true, 'y Y yes Yes YES true True TRUE on On ON'),
  ...spelt(false, 'n N no No NO false False FALSE off Off OFF'),
  ...spelt(null, '~ null Null NULL'),
  ...spelt(NaN, '.nan .NaN .NAN'),
  ...spelt(Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...spelt(-Infinity, '-.inf -.Inf -.INF'),
  ['', null],
]);

const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|[1-9]\d*|0)$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;
const FRACTION = /^\.\d+(?:_\d+)*(?:[eE][-+]?\d+(?:_\d+)*)?$/;
const TIMESTAMP = /^\d{4}-\d\d?-\d\d?(?:(?:[Tt]| +)\d\d?:\d\d?:\d\d?(?:[.,]\d+)?(?:Z|[-+]\d\d:\d\d)?)?$/;
const INT64 = 2n ** 63n;

/** What an unquoted scalar with no tag means. */
export function resolvePlain(text: string): Resolved {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+\d]/.test(text) && !FRACTION.test(text)) return text;
  const digits = text.replaceAll('_', '');
  const integer = parseInteger(digits);
  if (integer !== undefined) return integer;
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

/** What Go takes as an int64, or failing that as a uint64. */
function parseInteger(digits: string): bigint | undefined {
  const [, sign, body] = INTEGER.exec(digits.replace(/^0b([-+])/, '$10b')) ?? [];
  if (body === undefined || body.length > 1000) return undefined;
  const size = BigInt(body.replace(/^0(?=\d)/, '0o'));
  if (sign === '-') return size <= INT64 ? -size : undefined;
  return size < (sign ? INT64 : 2n * INT64) ? size : undefined;
}

/** Undefined when the text is not what the tag says. A tag that Go does not know makes a string. */
export function resolveTagged(tag: string, text: string): Resolved | undefined {
  const value = resolvePlain(text);
  switch (tag) {
    case `${CORE}null`:
      return value === null ? null : undefined;
    case `${CORE}bool`:
      return typeof value === 'boolean' ? value : undefined;
    case `${CORE}int`:
      return typeof value === 'bigint' ? value : undefined;
    case `${CORE}float`:
      return typeof value === 'number' || (typeof value === 'bigint' && value < INT64) ? Number(value) : undefined;
    case `${CORE}timestamp`:
      return TIMESTAMP.test(text) ? text : undefined;
    case BINARY_TAG:
      return isBase64(text) ? Buffer.from(text, 'base64').toString() : undefined;
    default:
      return text;
  }
}

/** As Go decodes it: the standard alphabet, padded, with line breaks ignored. */
export function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, '');
  return joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined);
}

/** A whole number is a bigint only if it is an int64 that a number would round. Undefined if JSON cannot hold it. */
export function toJsonValue(value: Resolved): Resolved | undefined {
  if (typeof value !== 'number' && typeof value !== 'bigint') return value;
  const number = Number(value);
  if (!Number.isFinite(number)) return undefined;
  if (number === 0) return 0;
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER || Math.abs(number) >= 1e21) return number;
  const integer = BigInt(String(value));
  return integer >= -INT64 && integer < INT64 ? integer : number;
}

/** The string that a scalar becomes as a key: `on` is "true" and `1.10` is "1.1". Undefined if kubectl refuses it. */
export function toJsonKey(value: Resolved): string | undefined {
  if (value === null || (typeof value === 'bigint' && value >= INT64)) return undefined;
  return typeof value === 'number' ? formatFloat32(Math.fround(value)) : String(value);
}

/** Go's `strconv.FormatFloat(value, 'g', -1, 32)`. */
function formatFloat32(value: number): string {
  if (Number.isNaN(value)) return '.nan';
  if (!Number.isFinite(value)) return value > 0 ? '.inf' : '-.inf';
  if (Object.is(value, -0)) return '-0';
  let decimals = 0;
  while (Math.fround(Number(value.toExponential(decimals))) !== value) decimals++;
  const shortest = value.toExponential(decimals);
  const exponent = Number(shortest.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? shortest.replace(/e([-+])(\d)$/, 'e$10$2') : String(Number(shortest));
}
