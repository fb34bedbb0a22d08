import { closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';

const MAX_READ_BYTES = 256 * 1024;
const TAIL_LINES = 20;
const MAX_LINE_LENGTH = 400;

/** Reads what one run appends to a log file. Whatever the file held when this was constructed is left out. */
export class RunLog {
  readonly #start: number;

  constructor(readonly file: string) {
    this.#start = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** The most recent output; empty if the file is gone. */
  read(): string {
    let descriptor;
    try {
      descriptor = openSync(this.file, 'r');
    } catch {
      return '';
    }
    try {
      const { size } = fstatSync(descriptor);
      const from = Math.max(this.#start, size - MAX_READ_BYTES);
      const buffer = Buffer.alloc(Math.max(size - from, 0));
      return buffer.toString('utf8', 0, readSync(descriptor, buffer, 0, buffer.length, from));
    } finally {
      closeSync(descriptor);
    }
  }

  /** The last lines, indented to follow an error message. */
  tail(): string {
    const lines = this.read()
      .split('\n')
      .filter((line) => line.trim());
    return (
      lines
        .slice(-TAIL_LINES)
        .map((line) => `  ${line.slice(0, MAX_LINE_LENGTH)}`)
        .join('\n') || '  (no output)'
    );
  }
}
