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
  const read = (content: string | Buffer) => parseDocuments({ name, content });
  const part = partAbout(chart, index.toString());
  const [document] = await (part ? read(part).catch(() => read(index)) : read(index));
  if (!isRecord(document) || !isRecord(document.entries)) {
    throw invalid('SourceNotFound', `${name} is not the index of a chart repository.`);
  }
  const listed = document.entries[chart];
  if (!Array.isArray(listed)) throw invalid('SourceNotFound', `${shown(repository)} has no chart named ${chart}.`);
  return listed.filter(isRecord);
}

/** An index can run to tens of megabytes. If it is laid out as Helm writes it, one chart's part is enough. */
function partAbout(chart: string, index: string): string | undefined {
  const entries = /^entries:\n(?= {2}\S)/m.exec(index);
  if (!entries) return undefined;
  const start = index.indexOf(`\n  ${chart}:\n`, entries.index);
  if (start < 0) return 'entries: {}';
  const next = /\n(?: {2})?[^\s#-]/g;
  next.lastIndex = start + 1;
  return `entries:${index.slice(start, next.exec(index)?.index)}\n`;
}
