import { Composer, CST, LineCounter, Parser, type ErrorCode, type ParsedNode, type YAMLError } from 'yaml';
import { lex } from './lexer.js';
import { malformed, MAX_DEPTH, TOO_DEEP, type Location } from './location.js';
import { refuseControlCharacters, type Section } from './sections.js';

/** A section's YAML nodes. Every scalar is still a string, with its tag and its style of quoting. */
export interface SyntaxTree {
  root: ParsedNode | null;
  locationAt(offset: number): Location;
}

const OPTIONS = { schema: 'failsafe', resolveKnownTags: false, merge: false, uniqueKeys: false } as const;

/** A message for each of the library's error codes. Its own messages can quote the source, which may hold secrets. */
const CAUSES: Record<ErrorCode, string> = {
  ALIAS_PROPS: 'an alias cannot have a tag or an anchor',
  BAD_ALIAS: 'an anchor or alias has no name; quote a value that starts with * or &',
  BAD_COLLECTION_TYPE: 'the tag does not fit this map or list',
  BAD_DIRECTIVE: 'a % directive is not allowed',
  BAD_DQ_ESCAPE: 'a double-quoted string has an unknown \\ escape; double the backslash or use single quotes',
  BAD_INDENT: 'the indentation does not line up with the lines above',
  BAD_PROP_ORDER: 'a tag or anchor is in the wrong place',
  BAD_SCALAR_START: 'a value starts with a reserved character; quote it',
  BLOCK_AS_IMPLICIT_KEY: 'a map starts inside a value; check the indentation, and quote a value that holds ": "',
  BLOCK_IN_FLOW: 'a comma is missing inside [ ] or { }, or block syntax is used there',
  DUPLICATE_KEY: 'a key is repeated',
  IMPOSSIBLE: 'the structure cannot be read',
  KEY_OVER_1024_CHARS: 'a key is longer than 1024 characters',
  MISSING_CHAR: 'a colon, dash, comma, quote or space is missing, or the indentation is wrong',
  MULTILINE_IMPLICIT_KEY: 'a key runs over several lines; look for a missing ": " or wrong indentation',
  MULTIPLE_ANCHORS: 'a value has two anchors',
  MULTIPLE_DOCS: 'a second document starts without ---',
  MULTIPLE_TAGS: 'a value has two tags',
  NON_STRING_KEY: 'a key is not a string',
  RESOURCE_EXHAUSTION: TOO_DEEP,
  TAB_AS_INDENT: 'a tab is used as indentation; use spaces',
  TAG_RESOLVE_FAILED: 'a tag cannot be read; quote a value that starts with !',
  UNEXPECTED_TOKEN: 'there is unexpected text; check the indentation, quotes and commas',
};

/**
 * Mistakes that come from pasting out of a web page or a program. If the line of an error matches one, its message
 * replaces the general one.
 */
const PASTE_MISTAKES: [RegExp, string][] = [
  [/^\s*```/, 'this is a Markdown code fence; remove it'],
  [/^\s*\/[/*]/, 'comments start with #, and JSON has none'],
  [/(?:^ *-?|:)\u00a0/, 'the line has a no-break space; use ordinary spaces'],
];

/** Parses one section as a single YAML document. Throws an `invalid` fault for a syntax error. */
export function parseTree(section: Section): SyntaxTree {
  refuseControlCharacters(section);
  const lines = new LineCounter();
  const locationAt = (offset: number): Location => ({
    ...section.location,
    line: section.location.line + Math.max(lines.linePos(offset).line - 1, 0),
  });
  const tokens = new TokenReader(lines, locationAt);
  const [first, ...others] = new Composer(OPTIONS).compose(tokens.read(section.text), true, section.text.length);
  const [error] = first?.errors ?? [];
  if (error) throw explainPaste(section, locationAt(error.pos[0])) ?? tokens.explain(error);
  // kubectl silently drops whatever follows `...`. That is an error here, because the dropped objects would be pruned.
  const extra = others.find(({ contents }) => contents && contents.range[0] < contents.range[1])?.contents;
  if (extra) throw malformed(locationAt(extra.range[0]), `not valid YAML: ${CAUSES.MULTIPLE_DOCS}`);
  return { root: first?.contents ?? null, locationAt };
}

function explainPaste({ text, location: start }: Section, location: Location): Error | undefined {
  const line = text.split('\n')[location.line - start.line] ?? '';
  const [, cause] = PASTE_MISTAKES.find(([pattern]) => pattern.test(line)) ?? [];
  return cause === undefined ? undefined : malformed(location, `not valid YAML: ${cause}`);
}

/**
 * Feeds the lexer's tokens to the parser. On the way it enforces the depth limit, before a deep tree is built, and
 * notes the brackets and quotes that `explain` needs.
 */
class TokenReader {
  private readonly parser: Parser;
  private readonly openBrackets: number[] = [];
  private readonly multilineQuotes: { start: number; end: number }[] = [];

  constructor(
    lines: LineCounter,
    private readonly locationAt: SyntaxTree['locationAt'],
  ) {
    lines.addNewLine(0);
    this.parser = new Parser(lines.addNewLine);
  }

  *read(text: string): Generator<CST.Token> {
    let previous = '';
    for (const source of lex(text)) {
      const type = previous === CST.SCALAR ? 'scalar' : CST.tokenType(source);
      this.inspect(type, source, previous);
      yield* this.parser.next(source);
      previous = source;
    }
    yield* this.parser.end();
  }

  /**
   * Turns a parser's error into a fault. An unclosed bracket or quote swallows the lines after it, so the parser
   * reports it far from the mistake. The fault then points to where it opens.
   */
  explain({ code, pos: [offset] }: YAMLError): Error {
    const location = this.locationAt(offset);
    const [bracket] = this.openBrackets;
    const quote = this.multilineQuotes.find(
      ({ start, end }) => start <= offset && this.locationAt(end).line >= location.line,
    );
    if (quote && code !== 'BAD_DQ_ESCAPE') {
      return malformed(this.locationAt(quote.start), 'not valid YAML: a quote that opens here is not closed properly');
    }
    if (bracket !== undefined && bracket <= offset) {
      return malformed(this.locationAt(bracket), 'not valid YAML: a [ or { that opens here is never closed');
    }
    return malformed(location, `not valid YAML: ${CAUSES[code]}`);
  }

  private inspect(type: CST.TokenType | null, source: string, previous: string): void {
    const { offset, stack } = this.parser;
    const fail = (cause: string): Error => malformed(this.locationAt(offset), cause);
    if (stack.length > MAX_DEPTH + 2) throw fail(TOO_DEEP);
    switch (type) {
      case 'directive-line':
        throw fail('kubectl reads no % directives, such as %YAML; remove the line');
      case 'flow-map-start':
      case 'flow-seq-start':
        if (source === '{' && previous.endsWith('$') && this.openBrackets.length > 0) {
          throw fail('a placeholder inside [ ] or { } breaks the YAML; quote it, or write the map or list as a block');
        }
        this.openBrackets.push(offset);
        break;
      case 'flow-map-end':
      case 'flow-seq-end':
        this.openBrackets.pop();
        break;
      case 'single-quoted-scalar':
      case 'double-quoted-scalar':
        if (source.includes('\n')) this.multilineQuotes.push({ start: offset, end: offset + source.length });
        break;
      default:
    }
  }
}
