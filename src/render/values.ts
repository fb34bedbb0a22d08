import type { AddonSpec } from '../api/addon.js';
import { invalid } from '../api/fault.js';
import { describe, isRecord } from '../api/object.js';
import { CONFIG_MAPS, SECRETS } from '../kube/paths.js';
import { entriesOf, type DataObject } from '../kube/reader.js';
import type { InputsContext } from './extensions.js';
import { parseDocuments } from './parser.js';
import { typeOf } from './reader/shape.js';

export type Values = Record<string, unknown>;

/** One entry of `valuesFrom`, read but not parsed. */
interface Layer {
  name: string;
  content: Buffer;
  secret: boolean;
  path?: string[];
}

export interface ValueLayers {
  /** Of the content alone, so that a copy under another name is no upgrade. */
  fingerprint: unknown[];
  /** The merged values, and the texts in them that came from Secrets. */
  read(): Promise<{ values: Values; secrets: string[] }>;
}

/** Shorter lines of a secret are the likes of `}` and `data:`. */
const MIN_LINE_LENGTH = 8;

export async function resolveValuesFrom(
  references: AddonSpec['valuesFrom'],
  { namespace, reader }: InputsContext,
): Promise<ValueLayers> {
  const layers: Layer[] = [];
  for (const [index, { kind, name, key, targetPath, optional }] of references.entries()) {
    const field = `spec.valuesFrom[${index}]`;
    const owner = describe({ kind, namespace, name });
    const path = targetPath === undefined ? undefined : splitPath(targetPath, field);
    const object = await reader.get<DataObject>(kind === 'Secret' ? SECRETS : CONFIG_MAPS, { namespace, name });
    const content = object && entriesOf(object).get(key);
    if (content) layers.push({ name: `${owner} key ${key}`, content, secret: kind === 'Secret', path });
    else if (!optional) {
      const why = object ? `has no key ${JSON.stringify(key)}` : 'does not exist';
      throw invalid('ValuesNotFound', `${field}: ${owner} ${why}.`);
    }
  }
  return {
    fingerprint: layers.map(({ content, path }) => [content.toString('latin1'), path]),
    async read() {
      let values: Values = {};
      const secrets = new Set<string>();
      for (const layer of layers) {
        const own = await valuesOf(layer);
        if (layer.secret) for (const text of textsIn(own)) secrets.add(text);
        values = mergeValues(values, own);
      }
      return { values, secrets: [...secrets] };
    },
  };
}

/** As Helm merges its value files: maps key by key, and anything else, null included, by replacement. */
export function mergeValues(base: Values, over: Values): Values {
  const merged = Object.entries(over).map(([key, value]) => {
    const under = Object.hasOwn(base, key) ? base[key] : undefined;
    return [key, isRecord(under) && isRecord(value) ? mergeValues(under, value) : value] as const;
  });
  return { ...base, ...Object.fromEntries(merged) };
}

async function valuesOf({ name, content, path }: Layer): Promise<Values> {
  if (path) return path.reduceRight<unknown>((value, key) => ({ [key]: value }), content.toString()) as Values;
  return (await parseDocuments({ name, content })).reduce<Values>((all, document) => {
    if (isRecord(document)) return mergeValues(all, document);
    const advice = 'To use the text as one value, set targetPath';
    throw invalid('InvalidValues', `${name} holds ${typeOf(document)}, not a map of values. ${advice}.`);
  }, {});
}

function splitPath(text: string, field: string): string[] {
  const keys = text.split(/(?<!\\)\./).map((key) => key.replaceAll('\\.', '.'));
  if (keys.some((key) => key === '' || /\[\d+\]$/.test(key))) {
    const rule = 'must be keys joined by dots, with \\. for a dot in a key, and cannot point into a list';
    throw invalid('InvalidSpec', `${field}.targetPath ${rule}.`);
  }
  return keys;
}

/** Lines count too, because a template indents a block and an error quotes one line. */
function textsIn(value: unknown): string[] {
  if (typeof value === 'number' || typeof value === 'bigint') return [String(value)];
  if (typeof value !== 'string') return typeof value === 'object' ? Object.values(value ?? {}).flatMap(textsIn) : [];
  return [value, ...value.split('\n').filter((line) => line.trim().length >= MIN_LINE_LENGTH)];
}
