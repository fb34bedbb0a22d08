import { CST, Lexer } from 'yaml';

/** The library's tokens, adjusted where Go's older scanner reads the same text in another way. */
export function* lex(text: string): Generator<string> {
  const lexer = Object.assign(new Lexer() as unknown as Internals, LENIENT_STEPS);
  let previous = '';
  for (let source of lexer.lex(text)) {
    if (previous === CST.SCALAR) {
      // In `[remote:, b]` the colon belongs to the word, and makes no map.
      const end = lexer.pos + source.length;
      if (lexer.flowLevel > 0 && /^:[,\]}]/.test(text.slice(end, end + 2))) {
        source += ':';
        lexer.pos++;
      }
    } else if (source.startsWith('#')) {
      // A comment needs no space after a quote, a bracket or a block string's header.
      if (/["'\]}[{,|>+-]$/.test(previous)) yield ' ';
    } else if (source.startsWith('"') && source.includes("\\'")) {
      source = source.replace(/\\./g, (escape) => (escape === "\\'" ? "'" : escape));
    }
    yield source;
    previous = source;
  }
}

type Step = (this: Internals) => Generator<string, string>;

/** Private members of the library's lexer. The unit tests fail if a new version changes them. */
interface Internals extends Pick<Lexer, 'lex'> {
  pos: number;
  flowLevel: number;
  indentNext: number;
  parseQuotedScalar: Step;
  parseFlowCollection: Step;
}

/** Go ignores indentation inside quotes and brackets. The library enforces it, and has no option to relax that. */
function atAnyIndentation(step: Step): Step {
  return function* () {
    const required = this.indentNext;
    this.indentNext = 0;
    const next = yield* step.call(this);
    this.indentNext = required;
    return next;
  };
}

const stock = Lexer.prototype as unknown as Internals;
const LENIENT_STEPS = {
  parseQuotedScalar: atAnyIndentation(stock.parseQuotedScalar),
  parseFlowCollection: atAnyIndentation(stock.parseFlowCollection),
};
