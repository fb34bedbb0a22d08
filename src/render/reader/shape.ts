import { describe, isRecord, type KubeObject } from '../../api/object.js';
import type { Path } from './place.js';
import { isBase64 } from './scalars.js';

/** Makes the error for a field of the object that is being checked. */
export type Complain = (field: Path, cause: string) => Error;

/** These fields end up in request paths, so none may add a segment, a query or an escape to one. */
const SEGMENT = /^(?!\.\.?$)[^/%?#\\\p{Cc}]+$/u;
const SEGMENT_RULE = 'cannot be . or .., or hold / % ? # \\ or a control character';
const API_VERSION = /^(?:[A-Za-z0-9][\w.-]*\/)?[A-Za-z0-9][\w.-]*$/;
const KIND = /^[A-Za-z][\w-]*$/;

/**
 * Checks the fields that the operator itself relies on, and those whose values an API server would quote in its error.
 * Nulls in them are settled in place as Kubernetes reads them: a field is absent, and a map's entry is "".
 */
export function checkObject(value: unknown, complain: Complain): KubeObject {
  if (!isRecord(value)) {
    throw complain([], `found ${typeOf(value)} where a Kubernetes object with apiVersion, kind and metadata belongs`);
  }
  const kind = requireString(value.kind, ['kind'], complain);
  if (!KIND.test(kind)) throw complain(['kind'], 'kind must be one word, such as Deployment');
  const inKind: Complain = (field, cause) => complain(field, `${kind}: ${cause}`);
  const apiVersion = requireString(value.apiVersion, ['apiVersion'], inKind);
  if (!API_VERSION.test(apiVersion)) throw inKind(['apiVersion'], 'apiVersion must look like v1 or apps/v1');

  const metadata = value.metadata ?? {};
  if (!isRecord(metadata)) throw inKind(['metadata'], `metadata must be a map, not ${typeOf(metadata)}`);
  const identity = checkIdentity(metadata, inKind);
  const inObject: Complain = (field, cause) => complain(field, `${describe({ kind, ...identity })}: ${cause}`);
  checkStrings(metadata, ['metadata', 'labels'], inObject);
  checkStrings(metadata, ['metadata', 'annotations'], inObject);
  if (apiVersion === 'v1' && kind === 'Secret') checkSecret(value, inObject);
  return value as KubeObject;
}

function checkIdentity(metadata: Record<string, unknown>, complain: Complain): { name: string; namespace?: string } {
  if (metadata.generateName && (metadata.name ?? '') === '') {
    throw complain(
      ['metadata', 'generateName'],
      'an object with only metadata.generateName cannot be found again to upgrade or remove; set metadata.name',
    );
  }
  const segment = (field: string): string => {
    const text = requireString(metadata[field], ['metadata', field], complain);
    if (!SEGMENT.test(text)) throw complain(['metadata', field], `metadata.${field} ${SEGMENT_RULE}`);
    return text;
  };
  if (metadata.namespace === null) delete metadata.namespace;
  return { name: segment('name'), namespace: (metadata.namespace ?? '') === '' ? undefined : segment('namespace') };
}

function checkSecret(secret: Record<string, unknown>, complain: Complain): void {
  checkStrings(secret, ['stringData'], complain);
  for (const [key, text] of Object.entries(checkStrings(secret, ['data'], complain))) {
    if (isBase64(text)) continue;
    throw complain(['data', key], `${entryName(['data'], key)} is not base64; encode it, or move it to stringData`);
  }
}

function checkStrings(parent: Record<string, unknown>, path: string[], complain: Complain): Record<string, string> {
  const field = String(path.at(-1));
  if (parent[field] === null) Reflect.deleteProperty(parent, field);
  const map = parent[field] ?? {};
  if (!isRecord(map)) throw complain(path, `${path.join('.')} must be a map of strings, not ${typeOf(map)}`);
  for (const [key, value] of Object.entries(map)) {
    if (value === null) map[key] = '';
    else if (typeof value !== 'string') throw complain([...path, key], notAString(entryName(path, key), value));
  }
  return map as Record<string, string>;
}

/** With a space missing, `{password:hunter2}` is one key. So a key is shown only if it could be a real one. */
function entryName(path: string[], key: string): string {
  return /^[\w./-]{1,317}$/.test(key) ? `${path.join('.')}[${key}]` : `an entry of ${path.join('.')}`;
}

function requireString(value: unknown, path: string[], complain: Complain): string {
  if ((value ?? '') === '') throw complain(path, `${path.join('.')} is missing`);
  if (typeof value !== 'string') throw complain(path, notAString(path.join('.'), value));
  return value;
}

function notAString(field: string, value: unknown): string {
  return `${field} must be a string, not ${typeOf(value)}${typeof value === 'object' ? '' : '; quote it'}`;
}

export function typeOf(value: unknown): string {
  if (value === null) return 'null';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a map';
  return typeof value === 'bigint' ? 'a number' : `a ${typeof value}`;
}
