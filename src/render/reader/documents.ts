import { isUtf8 } from 'node:buffer';
import { countLines, malformed, type Place } from './place.js';

/** The text between two separators. Each line of it ends in a line feed. */
export interface Section {
  text: string;
  /** Of its first line. */
  place: Place;
}

export interface Decoded {
  text: string;
  /** Bytes that were not valid became U+FFFD. That is harmless in a comment, and corruption anywhere else. */
  lossy: boolean;
}

const WEB_PAGE = /^\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+html|!--|html|head|body|title|meta|script|h1)/i;
// eslint-disable-next-line no-control-regex -- these are the characters that Go's YAML reader refuses
const CONTROL = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]/;

/** Reads UTF-8, or UTF-16 after a byte order mark, and makes every line end in a line feed. */
export function decode(content: string | Uint8Array): Decoded {
  const { text, lossy } = typeof content === 'string' ? { text: content, lossy: false } : decodeBytes(content);
  const lines = text.replace(/\r\n?/g, '\n');
  return { text: lines.endsWith('\n') ? lines : `${lines}\n`, lossy };
}

function decodeBytes(bytes: Uint8Array): Decoded {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const mark = buffer.toString('hex', 0, 2);
  if (mark !== 'fffe' && mark !== 'feff') return { text: buffer.toString(), lossy: !isUtf8(buffer) };
  const text = new TextDecoder(mark === 'fffe' ? 'utf-16le' : 'utf-16be').decode(buffer);
  return { text, lossy: buffer.length % 2 === 1 };
}

/**
 * Splits as kubectl does, before any parsing: at each line that starts with `---`. A block string is indented, so its
 * lines never do. Comments above the first separator are not counted as a document.
 */
export function* splitSections(file: string, text: string): Generator<Section> {
  let place = { file, document: 1, line: 1 };
  if (WEB_PAGE.test(text.slice(0, 4096))) {
    throw malformed(place, 'this is an HTML page, not a manifest; use the address of the raw file, and check access');
  }
  let start = 0;
  // Files that were joined with `cat` keep their byte order marks.
  const sectionTo = (end?: number): Section => ({ text: text.slice(start, end).replace(/^\ufeff/, ''), place });
  for (const { 0: separator, 1: rest = '', index } of text.matchAll(/(?<=^|\n)\ufeff?---([^\n]*)\n/g)) {
    const section = sectionTo(index);
    const line = place.line + countLines(section.text);
    const preamble = start === 0 && !/^[ \t]*[^\s#]/m.test(section.text);
    if (!preamble) yield section;
    if (!/^\s*(?:#|$)/.test(rest)) {
      throw malformed({ ...place, line }, 'only a comment may follow --- on its line; move the text down or indent it');
    }
    place = { file, document: place.document + (preamble ? 0 : 1), line: line + 1 };
    start = index + separator.length;
  }
  yield sectionTo();
}

/** For YAML only: a JSON string may hold some of these. */
export function refuseControlCharacters({ text, place }: Section): void {
  const at = text.search(CONTROL);
  if (at === -1) return;
  throw malformed(
    { ...place, line: place.line + countLines(text.slice(0, at)) },
    'there is a control character; the file must be text in UTF-8, or in UTF-16 with a byte order mark',
  );
}
