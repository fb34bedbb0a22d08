import type { Section } from './sections.js';
import { countLines, malformed, MAX_DEPTH, TOO_DEEP } from './location.js';

export interface JsonSection extends Section {
  value: unknown;
  /** Whether `JSON.parse` is sure to have read every number as kubectl would. If not, the text must be read as YAML. */
  exactNumbers: boolean;
}

/**
 * Reads a section that is one JSON object or several in a row, which is many times faster than reading it as YAML.
 * Returns undefined for anything else, since YAML may start with a brace too.
 */
export function readJsonStream({ text, location: first }: Section): JsonSection[] | undefined {
  const objects: JsonSection[] = [];
  const nonSpace = /[^ \t\n]/g;
  let { line } = first;
  for (let end = 0; ; nonSpace.lastIndex = end) {
    const start = nonSpace.exec(text)?.index;
    if (start === undefined) return objects.length > 0 ? objects : undefined;
    line += countLines(text.slice(end, start));
    const location = { ...first, document: first.document + objects.length, line };
    const span = text[start] === '{' ? scanObject(text, start) : undefined;
    const source = text.slice(start, span?.end);
    const value = span && tryParse(source);
    if (!span || !value) {
      if (objects.length < 2) return undefined;
      throw malformed(
        location,
        'this follows JSON objects, but is not one; look for a missing quote, comma or bracket',
      );
    }
    if (span.depth > MAX_DEPTH) throw malformed(location, TOO_DEEP);
    objects.push({ text: source, location, value, exactNumbers: span.exactNumbers });
    line += countLines(source);
    end = span.end;
  }
}

function tryParse(source: string): unknown {
  try {
    return JSON.parse(source);
  } catch {
    return undefined;
  }
}

/**
 * Finds where the brace at `start` closes, and how deeply the object nests. `exactNumbers` is false if it has a number
 * with 16 digits, an exponent or a leading `-0`. Whether the text is valid JSON is left to `JSON.parse`.
 */
function scanObject(text: string, start: number): { end: number; depth: number; exactNumbers: boolean } | undefined {
  const token = /["{}[\]]|\d{16}|\d[eE]|-0/g;
  let [open, depth, exactNumbers] = [0, 0, true];
  token.lastIndex = start;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    switch (match[0]) {
      case '"':
        token.lastIndex = endOfString(text, match.index);
        break;
      case '{':
      case '[':
        depth = Math.max(depth, ++open);
        break;
      case '}':
      case ']':
        if (--open === 0) return { end: token.lastIndex, depth, exactNumbers };
        break;
      default:
        exactNumbers = false;
    }
  }
  return undefined;
}

function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}
