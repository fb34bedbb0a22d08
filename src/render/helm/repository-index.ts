import { legacyHookDecode as decodeText } from '@exodus/bytes/encoding-lite.js';
import { invalid } from '../../api/fault.js';
import { isRecord } from '../../api/object.js';
import { below, shown } from '../fetch/url.js';
import { parseDocuments } from '../parser.js';

/** The entries that a Helm repository's `index.yaml` has for one chart, one for each version. */
export async function readChartEntries(
  { repository, chart }: { repository: URL; chart: string },
  index: Buffer,
): Promise<Record<string, unknown>[]> {
  const name = shown(below(repository, 'index.yaml'));
  const parse = (content: string | Buffer) => parseDocuments({ name, content });
  const excerpt = excerptFor(chart, decodeText(index));
  // An excerpt fails to parse if it has an alias whose anchor is under another chart.
  const [document] = await (excerpt ? parse(excerpt).catch(() => parse(index)) : parse(index));
  if (!isRecord(document) || !isRecord(document.entries)) {
    throw invalid('SourceNotFound', `${name} is not the index of a chart repository.`);
  }
  const entries = document.entries[chart];
  if (!Array.isArray(entries)) throw invalid('SourceNotFound', `${shown(repository)} has no chart named ${chart}.`);
  return entries.filter(isRecord);
}

/**
 * Cuts an index down to one chart's entries, if it is laid out as `helm repo index` writes it: a block map, with each
 * chart's name on a line of its own, indented by two spaces. Returns undefined for any other layout.
 *
 * Public indexes run to tens of megabytes, too much for the `yaml` library. On one of 20 MB, it exceeds the parser's
 * 512 MiB heap after 12 s of CPU, whereas reading an excerpt of 130 versions takes 0.4 s and 130 MiB.
 */
function excerptFor(chart: string, index: string): string | undefined {
  const entries = /^entries:\r?\n(?= {2}\S)/m.exec(index);
  if (!entries) return undefined;
  // Each line that starts another chart, or another top-level field. Helm quotes a name such as "2048".
  const heading = /\n(?: {2})?(?![\s#-])["']?([^\s"':]*)/g;
  heading.lastIndex = entries.index;
  for (let match = heading.exec(index); match; match = heading.exec(index)) {
    if (match[0].startsWith('\n  ') && match[1] === chart) {
      return `entries:${index.slice(match.index, heading.exec(index)?.index)}\n`;
    }
  }
  return 'entries: {}';
}
