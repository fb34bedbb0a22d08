import { invalid } from '../api/fault.js';
import { isRecord } from '../api/object.js';

/** What placeholders can refer to. `cluster` is absent when the Addon has no `spec.cluster`. */
export interface Scope {
  version: string;
  cluster?: { name: string; labels: Record<string, string>; values: Record<string, unknown> };
  values?: Record<string, unknown>;
  /** For files that were not written for Fitout: only the keys of `values` are placeholders, or can be escaped. */
  valuesOnly?: boolean;
}

/** Where a string stands, which decides how it is filled. */
export interface Site {
  /** Starts an error message. It is called only on failure. */
  where: () => string;
  /** A string that is one placeholder and nothing else takes the type of its value. */
  typed?: boolean;
  /** An unknown name is an error, because no shell will ever see this string. */
  strict?: boolean;
}

export type Filling = string | number | bigint | boolean;

/** How many characters aliases and placeholders may add to one file. */
export const MAX_EXPANSION = 32 * 1024 * 1024;

// A name has none of the shell's operators but the dash, so `${A:-b}`, `${#x}` and `${1}` never match.
const PLACEHOLDER = /(?<!\$)(\$+)\{(cluster\.[\w./-]*|[A-Za-z_][\w.-]*)\}/g;

/** Dollars pair off from the left, as in a shell: `$$${A}` is the process id and then a placeholder. */
const isEscape = (dollars: string): boolean => dollars.length % 2 === 0;

/** Replaces the placeholders of one parsed string. What a value brings in is not scanned again. */
export function fill(text: string, scope: Scope, site: Site): Filling {
  if (!text.includes('${')) return text;
  let whole: Filling | undefined;
  let added = 0;
  const filled = text.replace(PLACEHOLDER, (match, dollars: string, name: string) => {
    if (isEscape(dollars)) return scope.valuesOnly && own(scope.values, name) === undefined ? match : match.slice(1);
    const value = resolve(name, scope, site);
    if (value === undefined) return match;
    if (site.typed && match === text && dollars === '$') whole = value;
    added += String(value).length;
    if (added > MAX_EXPANSION) throw invalid('InvalidManifest', `${site.where()}: placeholders add more than 32 MiB`);
    return dollars.slice(1) + String(value);
  });
  return whole ?? filled;
}

/** Fills `${VERSION}` and `${cluster.*}` in a string of the spec. `where` names its field. */
export function substituteText(text: string, scope: Scope, where: string): string {
  return String(fill(text, { ...scope, values: {} }, { where: () => where }));
}

/** Like `substituteText`, for every key and string. A string that is only a placeholder takes its value's type. */
export function substituteValues(
  values: Record<string, unknown>,
  scope: Scope,
  where: string,
): Record<string, unknown> {
  const facts = { ...scope, values: {} };
  const visit = (value: unknown, path: string): unknown => {
    if (typeof value === 'string') return fill(value, facts, { where: () => path, typed: true });
    if (Array.isArray(value)) return value.map((item, index) => visit(item, `${path}[${index}]`));
    return isRecord(value) ? substituteValues(value, facts, path) : value;
  };
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [substituteText(key, facts, where), visit(value, `${where}.${key}`)]),
  );
}

/**
 * The `${cluster.*}` placeholders in a text, by name, with their values or null. It neither parses nor throws, so a
 * placeholder in a comment counts too.
 */
export function clusterFactsUsed(text: string, scope: Scope): Record<string, unknown> {
  const facts: Record<string, unknown> = {};
  if (!text.includes('${cluster.')) return facts;
  for (const [, dollars = '', name = ''] of text.matchAll(PLACEHOLDER)) {
    if (name.startsWith('cluster.') && !isEscape(dollars)) facts[name] = clusterFact(name, scope) ?? null;
  }
  return facts;
}

/** Undefined means that the placeholder is not ours, and stays. */
function resolve(name: string, scope: Scope, site: Site): Filling | undefined {
  const fail = (cause: string): Error => invalid('UnresolvedPlaceholder', `${site.where()}: \${${name}} ${cause}`);
  let value: unknown;
  if (name === 'VERSION' && !scope.valuesOnly) {
    if (!scope.version) throw fail('has no value; set spec.version');
    value = scope.version;
  } else if (name.startsWith('cluster.') && !scope.valuesOnly) {
    value = clusterFact(name, scope);
    if (value === undefined) throw fail(`has no value: ${whyMissing(name, scope)}, or write $\${${name}} to keep it`);
  } else {
    value = own(scope.values, name);
    if (value === undefined && site.strict) throw fail(`has no value; set ${name} in spec.values or spec.valuesFrom`);
  }
  if (value === undefined || isFilling(value)) return value;
  const type = value === null ? 'null' : Array.isArray(value) ? 'a list' : 'a map';
  throw fail(`is ${type}, but a placeholder stands only for a string, a number or a boolean`);
}

function isFilling(value: unknown): value is Filling {
  return ['string', 'number', 'bigint', 'boolean'].includes(typeof value);
}

function parseFact(name: string): { section?: string; key: string } {
  const [, section, key = ''] = /^cluster\.(labels|values)\.(.+)$/.exec(name) ?? [];
  return { section, key };
}

function clusterFact(name: string, { cluster }: Scope): unknown {
  if (name === 'cluster.name') return cluster?.name;
  const { section, key } = parseFact(name);
  if (section === 'labels') return own(cluster?.labels, key);
  if (section !== 'values') return undefined;
  const exact = own(cluster?.values, key);
  return exact === undefined ? key.split('.').reduce<unknown>(own, cluster?.values) : exact;
}

function whyMissing(name: string, { cluster }: Scope): string {
  const { section, key } = parseFact(name);
  if (!section && name !== 'cluster.name') return 'use cluster.name, cluster.labels.KEY or cluster.values.KEY';
  if (!cluster) return 'the Addon has no spec.cluster; set that';
  const missing = section === 'labels' ? `label ${key}` : `spec.values.${key}`;
  return `TargetCluster ${cluster.name} has no ${missing}; add it`;
}

function own(map: unknown, key: string): unknown {
  return isRecord(map) && Object.hasOwn(map, key) ? map[key] : undefined;
}
