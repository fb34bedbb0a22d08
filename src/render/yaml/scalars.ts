// Gives YAML scalars the types that kubectl gives them. kubectl resolves them with go-yaml v2 and converts them to
// JSON. No standard schema matches that: it has YAML 1.1's booleans and octals and Go's number literals, but neither
// dates nor base 60.

/**
 * A scalar before its conversion to JSON. An integer is a bigint and a float is a number, because kubectl treats the
 * two differently as map keys and under `!!` tags.
 */
export type ScalarValue = string | number | bigint | boolean | null;

const CORE_TAG_PREFIX = 'tag:yaml.org,2002:';
export const BINARY_TAG = `${CORE_TAG_PREFIX}binary`;
export const MERGE_TAG = `${CORE_TAG_PREFIX}merge`;

const spellings = (value: ScalarValue, words: string): [string, ScalarValue][] =>
  words.split(' ').map((word) => [word, value]);
const KEYWORDS = new Map([
  ...spellings(true, 'y Y yes Yes YES true True TRUE on On ON'),
  ...spellings(false, 'n N no No NO false False FALSE off Off OFF'),
  ...spellings(null, '~ null Null NULL'),
  ...spellings(NaN, '.nan .NaN .NAN'),
  ...spellings(Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...spellings(-Infinity, '-.inf -.Inf -.INF'),
  ['', null],
]);

const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|[1-9]\d*|0)$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;
const FRACTION = /^\.\d+(?:_\d+)*(?:[eE][-+]?\d+(?:_\d+)*)?$/;
const TIMESTAMP = /^\d{4}-\d\d?-\d\d?(?:(?:[Tt]| +)\d\d?:\d\d?:\d\d?(?:[.,]\d+)?(?:Z|[-+]\d\d:\d\d)?)?$/;
const INT64 = 2n ** 63n;

/** Resolves an unquoted scalar that has no tag. */
export function resolvePlain(text: string): ScalarValue {
  const word = KEYWORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+\d]/.test(text) && !FRACTION.test(text)) return text;
  const digits = text.replaceAll('_', '');
  const integer = parseInteger(digits);
  if (integer !== undefined) return integer;
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

/** Parses an integer as Go does: as an int64, or failing that as a uint64. Returns undefined if it is neither. */
function parseInteger(digits: string): bigint | undefined {
  const [, sign, body] = INTEGER.exec(digits.replace(/^0b([-+])/, '$10b')) ?? [];
  if (body === undefined || body.length > 1000) return undefined;
  const magnitude = BigInt(body.replace(/^0(?=\d)/, '0o'));
  if (sign === '-') return magnitude <= INT64 ? -magnitude : undefined;
  return magnitude < (sign ? INT64 : 2n * INT64) ? magnitude : undefined;
}

/** Resolves a tagged scalar. Returns undefined if the text does not fit the tag. An unknown tag gives a string. */
export function resolveTagged(tag: string, text: string): ScalarValue | undefined {
  const value = resolvePlain(text);
  switch (tag) {
    case `${CORE_TAG_PREFIX}null`:
      return value === null ? null : undefined;
    case `${CORE_TAG_PREFIX}bool`:
      return typeof value === 'boolean' ? value : undefined;
    case `${CORE_TAG_PREFIX}int`:
      return typeof value === 'bigint' ? value : undefined;
    case `${CORE_TAG_PREFIX}float`:
      return typeof value === 'number' || (typeof value === 'bigint' && value < INT64) ? Number(value) : undefined;
    case `${CORE_TAG_PREFIX}timestamp`:
      return TIMESTAMP.test(text) ? text : undefined;
    case BINARY_TAG:
      return isBase64(text) ? Buffer.from(text, 'base64').toString() : undefined;
    default:
      return text;
  }
}

/** Whether Go accepts the text as base64: the standard alphabet, padded, with line breaks ignored. */
export function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, '');
  return joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined);
}

/**
 * Converts a scalar to a JSON value. A whole number stays a bigint only if it is an int64 that a JavaScript number
 * would round. Returns undefined for infinity and NaN.
 */
export function toJsonValue(value: ScalarValue): ScalarValue | undefined {
  if (typeof value !== 'number' && typeof value !== 'bigint') return value;
  const number = Number(value);
  if (!Number.isFinite(number)) return undefined;
  if (number === 0) return 0;
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER || Math.abs(number) >= 1e21) return number;
  const integer = BigInt(String(value));
  return integer >= -INT64 && integer < INT64 ? integer : number;
}

/** The string that a scalar becomes as a key: `on` is "true" and `1.10` is "1.1". Undefined if kubectl refuses it. */
export function toJsonKey(value: ScalarValue): string | undefined {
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
