import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A folder of third-party manifests and charts. They are not committed, so tests that need them skip without it. */
export const corpus: string | undefined = process.env.FITOUT_CORPUS || undefined;

export function readCorpus(relativePath: string): string {
  if (!corpus) throw new Error(`Set FITOUT_CORPUS to read ${relativePath}`);
  return readFileSync(join(corpus, relativePath), 'utf8');
}
