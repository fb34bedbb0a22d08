import type { Section } from './documents.js';
import { countLines, malformed, MAX_DEPTH, TOO_DEEP } from './place.js';

export interface JsonSection extends Section {
  value: unknown;
  /** Whether `value` has every number as kubectl would. If not, the text must be read as YAML. */
  exact: boolean;
}

/**
 * Reads a section that is one JSON object or several in a row, which is many times faster than reading it as YAML.
 * Returns undefined for anything else, since YAML may start with a brace too.
 */
export function readJsonStream({ text, place }: Section): JsonSection[] | undefined {
  const found: JsonSection[] = [];
  const nonSpace = /[^ \t\n]/g;
  let { line } = place;
  for (let end = 0; ; nonSpace.lastIndex = end) {
    const start = nonSpace.exec(text)?.index;
    if (start === undefined) return found.length > 0 ? found : undefined;
    line += countLines(text.slice(end, start));
    const here = { ...place, document: place.document + found.length, line };
    const span = text[start] === '{' ? measure(text, start) : undefined;
    const source = text.slice(start, span?.end);
    const value = span && tryParse(source);
    if (!span || !value) {
      if (found.length < 2) return undefined;
      throw malformed(here, 'this follows JSON objects, but is not one; look for a missing quote, comma or bracket');
    }
    if (span.depth > MAX_DEPTH) throw malformed(here, TOO_DEEP);
    found.push({ text: source, place: here, value, exact: span.exact });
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

/** Finds where the brace at `start` closes. Whether the text between is valid is left to `JSON.parse`. */
function measure(text: string, start: number): { end: number; depth: number; exact: boolean } | undefined {
  const token = /["{}[\]]|\d{16}|\d[eE]|-0/g;
  let [open, depth, exact] = [0, 0, true];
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
        if (--open === 0) return { end: token.lastIndex, depth, exact };
        break;
      default:
        exact = false;
    }
  }
  return undefined;
}

function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}
