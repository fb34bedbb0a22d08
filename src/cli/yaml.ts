import { stringify } from 'yaml';

/** A stream of documents that Kubernetes tools, which read YAML 1.1, read back unchanged. */
export function toYaml(documents: unknown[]): string {
  const options = { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 };
  return documents.map((document) => stringify(document, options)).join('---\n');
}
