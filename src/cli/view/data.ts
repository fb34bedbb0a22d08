import { stringify } from 'lossless-json';
import { toYaml } from '../yaml.js';

/** For `-o`. Each call prints one more document of a stream, unless it would repeat the last. */
export function dataPrinter(format: string): (data: unknown) => void {
  let last: string | undefined;
  return (data) => {
    const text = format === 'yaml' ? toYaml([data]) : `${stringify(data, null, 2) ?? ''}\n`;
    if (text !== last) process.stdout.write(last !== undefined && format === 'yaml' ? `---\n${text}` : text);
    last = text;
  };
}
