import { posix } from 'node:path';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { invalid } from '../../api/fault.js';
import { isRecord } from '../../api/object.js';
import { LIMITS, tooLarge } from '../limits.js';
import type { Manifest, ManifestFile } from '../manifests.js';
import { parseDocuments, parseManifests } from '../parser.js';

/** What must be known of a chart and its subcharts before Helm is let loose on it. */
export interface ChartFacts {
  name: string;
  version: string;
  /** The objects in every `crds/`, whether or not the values switch its subchart on. */
  definitions: Manifest[];
  subchartsHaveDefinitions: boolean;
  traits: Traits;
  /** A values schema that would have Helm open a URL or a file. */
  externalSchema?: string;
}

/** Words that templates hold. A word in a comment counts too, which costs only some sharing. */
export interface Traits {
  looksUp: boolean;
  random: boolean;
  usesRevision: boolean;
}

const RANDOM =
  /\b(rand(Alpha|AlphaNum|Ascii|Numeric|Bytes|Int)|gen(PrivateKey|(CA|SelfSignedCert|SignedCert)(WithKey)?)|uuidv4|shuffle|htpasswd|bcrypt|encryptAES)\b/;
const METASCHEMA = /^https?:\/\/json-schema\.org\/((draft-0[467]|draft\/(2019-09|2020-12))\/)?schema#?$/;
const SUBCHART = /^(?:charts\/[^/]+\/)*/;
const MAX_NESTING = 10;

export function traitsOf(texts: string[]): Traits {
  const templates = texts.filter((text) => text.includes('{{'));
  const has = (word: RegExp) => templates.some((text) => word.test(text));
  return { looksUp: has(/\blookup\b/), random: has(RANDOM), usesRevision: has(/\bRevision\b|\.Release(?![.\w])/) };
}

export async function inspectChart(archive: Buffer, source: string): Promise<ChartFacts> {
  const files = await unpack(archive, source, { bytes: 0 });
  const inChart = (pattern: RegExp) => files.filter(({ name }) => pattern.test(name.replace(SUBCHART, '')));
  const content = files.findLast(({ name }) => name === 'Chart.yaml')?.content ?? '';
  const [metadata] = await parseDocuments({ name: `${source}: Chart.yaml`, content });
  if (!isRecord(metadata)) throw invalid('InvalidChart', `${source} has no Chart.yaml.`);

  const crds = inChart(/^crds\/.*\.(ya?ml|json)$/i);
  return {
    name: String(metadata.name),
    version: String(metadata.version),
    definitions: await parseManifests(source, crds),
    subchartsHaveDefinitions: crds.some(({ name }) => name.startsWith('charts/')),
    traits: traitsOf(inChart(/^templates\/|^(?!crds\/|.*\.md$)/).map((file) => file.content.toString())),
    externalSchema: inChart(/^values\.schema\.json$/).find(({ content }) => refersOut(content.toString()))?.name,
  };
}

/** The files by their paths in the chart. A packed subchart is listed as if it were a folder. */
async function unpack(archive: Buffer, source: string, spent: { bytes: number }, depth = 0): Promise<ManifestFile[]> {
  if (depth > MAX_NESTING) throw invalid('InvalidChart', `${source} nests subcharts more than ${MAX_NESTING} deep.`);
  const packed: { name: string; content: Buffer }[] = [];
  try {
    const tar = await promisify(gunzip)(archive, { maxOutputLength: Math.max(LIMITS.sourceBytes - spent.bytes, 1) });
    spent.bytes += tar.length;
    const entries = extract();
    entries.end(tar);
    for await (const entry of entries) {
      const chunks: Buffer[] = [];
      for await (const chunk of entry) chunks.push(chunk as Buffer);
      // As Helm names them: from below the top folder, which ends at a backslash if the name has any.
      const parts = entry.header.name.split(entry.header.name.includes('\\') ? '\\' : '/');
      const name = posix.normalize(parts.slice(1).join('/'));
      if (entry.header.type !== 'directory') packed.push({ name, content: Buffer.concat(chunks) });
    }
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(`${source}, once unpacked,`);
    const page = /^\s*</.test(archive.toString('utf8', 0, 100));
    throw invalid('InvalidChart', `${source} is ${page ? 'an HTML page, not' : 'not'} a chart's archive.`);
  }

  const files: ManifestFile[][] = [];
  for (const file of packed) {
    const inner = /^(?:charts\/[^/]+\/)*charts\/[^/]+\.tgz$/.test(file.name)
      ? await unpack(file.content, source, spent, depth + 1)
      : undefined;
    files.push(inner?.map(({ name, content }) => ({ name: `${file.name}/${name}`, content })) ?? [file]);
  }
  return files.flat();
}

/** A schema that cannot be read here cannot be cleared either. */
function refersOut(schema: string): boolean {
  const isOutside = (key: string, value: string) =>
    key === '$schema'
      ? !METASCHEMA.test(value)
      : /^\$(ref|dynamicRef|recursiveRef)$/.test(key) && !value.startsWith('#');
  let found = false;
  try {
    JSON.parse(schema.replace(/^\ufeff/, '') || '{}', (key, value: unknown) => {
      found ||= typeof value === 'string' && isOutside(key, value);
      return value;
    });
    return found;
  } catch {
    return true;
  }
}
