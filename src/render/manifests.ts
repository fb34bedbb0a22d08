import { isRecord, type KubeObject } from '../api/object.js';
import { stringifyJson } from '../kube/json.js';
import type { Scope } from './placeholders.js';
import { contentOf, type Reading } from './reader/content.js';
import { decode, splitSections } from './reader/documents.js';
import { readJsonStream } from './reader/json-stream.js';
import { describePlace, malformed, type Content, type Path } from './reader/place.js';
import { checkObject, typeOf } from './reader/shape.js';
import { parseTree } from './reader/syntax.js';

export interface ManifestFile {
  /** How messages name the file. */
  name: string;
  content: string | Uint8Array;
}

export interface Manifest {
  object: KubeObject;
  /** `all.yaml, document 3, line 41`, and then `, item 2` for an item of a List. */
  origin: string;
}

/**
 * The objects of a YAML or JSON file, in order, as kubectl reads them. Lists are replaced by their items. Placeholders
 * are filled only if there is a scope.
 *
 * @throws an `invalid` Fault that gives the place and the cause, and quotes no value.
 */
export function readManifests(file: ManifestFile, scope?: Scope): Manifest[] {
  return [...eachManifest(file, scope)];
}

/** The same, one at a time, so that a reader can stop at a limit. */
export function* eachManifest(file: ManifestFile, scope?: Scope): Generator<Manifest> {
  for (const content of readContents(file, scope)) yield* flatten(content, content.value, []);
}

/** The same reading, for files that are not objects, such as values and patches. Empty documents are left out. */
export function readDocuments(file: ManifestFile, scope?: Scope): { value: unknown; origin: string }[] {
  return Array.from(readContents(file, scope), (content) => ({
    value: content.value,
    origin: describePlace(content.placeOf([])),
  }));
}

function* readContents(file: ManifestFile, scope?: Scope): Generator<Content> {
  const { text, lossy } = decode(file.content);
  for (const content of parse(file.name, text, { scope, expansion: 0 })) {
    if (lossy && stringifyJson(content.value).includes('\ufffd')) {
      throw malformed(content.placeOf([]), 'this document has bytes that are not UTF-8; save the file as UTF-8');
    }
    if (content.value !== null) yield content;
  }
}

function* parse(file: string, text: string, reading: Reading): Generator<Content> {
  // JSON objects in a row are documents too, though no separator counts them.
  let unseparated = 0;
  for (const { text: body, place } of splitSections(file, text)) {
    const section = { text: body, place: { ...place, document: place.document + unseparated } };
    const stream = readJsonStream(section);
    if (!stream) yield contentOf(parseTree(section), reading);
    for (const json of stream ?? []) {
      const final = json.exact && !(reading.scope && /\$\{|\\u00(?:24|7b)/i.test(json.text));
      yield final ? { value: json.value, placeOf: () => json.place } : contentOf(parseTree(json), reading);
    }
    unseparated += (stream?.length ?? 1) - 1;
  }
}

function flatten(content: Content, value: unknown, path: Path): Manifest[] {
  const items = path.flatMap((step) => (typeof step === 'number' ? [`item ${step + 1}`] : []));
  const complain = (field: Path, cause: string): Error =>
    malformed(content.placeOf([...path, ...field]), [...items, cause].join(': '));
  if (!isRecord(value) || !isList(value)) {
    const origin = [describePlace(content.placeOf(path)), ...items].join(', ');
    return [{ object: checkObject(value, complain), origin }];
  }
  if (value.items === undefined) throw complain([], 'a List must have items');
  const list = value.items ?? [];
  if (!Array.isArray(list)) throw complain(['items'], `items must be a list, not ${typeOf(list)}`);
  return list.flatMap((item, index) => flatten(content, inherit(item, value), [...path, 'items', index]));
}

/**
 * kubectl takes anything that has `items` for a list, and so loses a custom resource with a field of that name. Here
 * a named object stays whole, unless its kind is `List` or its items are objects themselves.
 */
function isList({ apiVersion, kind, metadata, items }: Record<string, unknown>): boolean {
  if (kind === 'List' && (apiVersion ?? 'v1') === 'v1') return true;
  if (items === undefined || typeof kind !== 'string' || kind === '') return false;
  if (!isRecord(metadata) || !metadata.name) return true;
  return Array.isArray(items) && items.length > 0 && items.every((item) => isRecord(item) && isRecord(item.metadata));
}

/** An API server leaves the type out of the items of a `RoleList`. An item that has half of a type gets nothing. */
function inherit(item: unknown, list: Record<string, unknown>): unknown {
  if (!isRecord(item) || item.kind || item.apiVersion) return item;
  return { ...item, apiVersion: list.apiVersion, kind: String(list.kind).replace(/List$/, '') };
}
