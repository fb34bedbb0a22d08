import { CST, Lexer } from 'yaml';

/** Yields the `yaml` library's tokens, adjusted where Go's YAML 1.1 scanner reads the same text differently. */
export function* lex(text: string): Generator<string> {
  const lexer = Object.assign(new Lexer() as unknown as LexerInternals, LENIENT_STEPS);
  let previous = '';
  for (let source of lexer.lex(text)) {
    if (previous === CST.SCALAR) {
      // In `[remote:, b]`, Go takes the colon as part of the string, and not as the start of a map.
      const end = lexer.pos + source.length;
      if (lexer.flowLevel > 0 && /^:[,\]}]/.test(text.slice(end, end + 2))) {
        source += ':';
        lexer.pos++;
      }
    } else if (source.startsWith('#')) {
      // Go needs no space before a comment that follows a quote, a bracket or the header of a block string.
      if (/["'\]}[{,|>+-]$/.test(previous)) yield ' ';
    } else if (source.startsWith('"') && source.includes("\\'")) {
      // Go accepts \' as an escape in a double-quoted string.
      source = source.replace(/\\./g, (escape) => (escape === "\\'" ? "'" : escape));
    }
    yield source;
    previous = source;
  }
}

type Step = (this: LexerInternals) => Generator<string, string>;

/** Private members of the library's lexer. The unit tests fail if a new version changes them. */
interface LexerInternals extends Pick<Lexer, 'lex'> {
  pos: number;
  flowLevel: number;
  indentNext: number;
  parseQuotedScalar: Step;
  parseFlowCollection: Step;
}

/**
 * Makes a lexer step ignore indentation, as Go does inside quotes and brackets. The library enforces it, as YAML 1.2
 * says, and has no option to relax that: https://github.com/eemeli/yaml/issues/191
 */
function atAnyIndentation(step: Step): Step {
  return function* () {
    const required = this.indentNext;
    this.indentNext = 0;
    const next = yield* step.call(this);
    this.indentNext = required;
    return next;
  };
}

const original = Lexer.prototype as unknown as LexerInternals;
const LENIENT_STEPS = {
  parseQuotedScalar: atAnyIndentation(original.parseQuotedScalar),
  parseFlowCollection: atAnyIndentation(original.parseFlowCollection),
};
