import { stripVTControlCharacters, styleText } from 'node:util';

const GOOD = ['Running', 'Complete', 'Healthy', 'True', 'ok'];
const BAD = ['Failed', 'InvalidConfig', 'Halted', 'RolledBack', 'Warning', 'FAIL'];

function isLive(): boolean {
  return process.stdout.isTTY && process.env.TERM !== 'dumb';
}

function styled(format: 'green' | 'red' | 'yellow' | 'bold', text: string): string {
  return isLive() && !process.env.NO_COLOR ? styleText(format, text) : text;
}

/** Text from the cluster, which must not be able to steer the terminal. */
export function plain(text: string | number | undefined): string {
  return stripVTControlCharacters(String(text ?? '')).replace(/\p{Cc}+/gu, ' ');
}

/** A phase or a verdict, in the colour of its mood. */
export function mood(word: string | undefined): string {
  return styled(GOOD.includes(word ?? '') ? 'green' : BAD.includes(word ?? '') ? 'red' : 'yellow', plain(word));
}

export function heading(text: string): string {
  return styled('bold', text);
}

/** Aligned columns, as kubectl prints them. */
export function table(rows: string[][], indent = ''): string {
  const width = (cell = '') => stripVTControlCharacters(cell).length;
  const widths = (rows[0] ?? []).map((_, column) => rows.reduce((most, row) => Math.max(most, width(row[column])), 0));
  const pad = (cell: string, column: number) => cell + ' '.repeat((widths[column] ?? 0) - width(cell));
  return rows.map((row) => (indent + row.map(pad).join('   ')).trimEnd()).join('\n');
}

export function age(time: string | undefined, now = Date.now()): string {
  if (time === undefined) return '';
  const seconds = Math.max(Math.floor((now - Date.parse(time)) / 1000), 0);
  const units = [
    ['d', 86_400],
    ['h', 3600],
    ['m', 60],
  ] as const;
  const [unit, size] = units.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** Shows a changing text. A terminal gets it redrawn in place; a pipe gets only the plain lines that are new. */
export class Screen {
  #shown: string[] = [];

  show(text: string, lines: string[] = text.split('\n')): void {
    if (!isLive()) {
      const known = new Set(this.#shown);
      for (const line of lines) if (!known.has(line)) console.log(line);
      this.#shown = lines;
      return;
    }
    const { columns = 80 } = process.stdout as { columns?: number };
    const height = this.#shown.reduce(
      (sum, line) => sum + (Math.ceil(stripVTControlCharacters(line).length / (columns || 80)) || 1),
      0,
    );
    process.stdout.write(`${height > 0 ? `\x1b[${height}F\x1b[J` : ''}${text}\n`);
    this.#shown = text.split('\n');
  }
}
