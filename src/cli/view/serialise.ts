import { stringify as stringifyJson } from 'lossless-json';
import { stringify as stringifyYaml } from 'yaml';

/** Formats documents as a YAML stream. It quotes for YAML 1.1, which is what Kubernetes tools read. */
export function toYaml(documents: unknown[]): string {
  const options = { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 };
  return documents.map((document) => stringifyYaml(document, options)).join('---\n');
}

/** Returns the printer for `-o json` or `-o yaml`. It skips a document that equals the previous one. */
export function dataPrinter(format: string): (data: unknown) => void {
  let last: string | undefined;
  return (data) => {
    const text = format === 'yaml' ? toYaml([data]) : `${stringifyJson(data, null, 2) ?? ''}\n`;
    if (text !== last) process.stdout.write(last !== undefined && format === 'yaml' ? `---\n${text}` : text);
    last = text;
  };
}
