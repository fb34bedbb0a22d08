import { stringify } from 'lossless-json';
import { toYaml } from '../yaml.js';

/** For `-o`. */
export function printData(data: unknown, format: string): void {
  process.stdout.write(format === 'yaml' ? toYaml([data]) : `${stringify(data, null, 2) ?? ''}\n`);
}
