import { INSTALLATION_ANNOTATION, OWNER_LABEL } from '../../api/names.js';
import { isRecord, type KubeObject } from '../../api/object.js';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** The part of an object that can drift: all but its status and the metadata that the server maintains. */
export function contentOf({ apiVersion, status, metadata, ...rest }: KubeObject): Record<string, unknown> {
  const { labels, finalizers, ownerReferences } = metadata;
  const { 'deployment.kubernetes.io/revision': rolloutNumber, ...annotations } = metadata.annotations ?? {};
  return { ...rest, metadata: { labels: labels ?? {}, annotations, finalizers, ownerReferences } };
}

/** The fields in which two objects differ, as paths. Values are left out, since they may be secret. */
export function changedFields(before: KubeObject, after: KubeObject): string[] {
  return compare(contentOf(before), contentOf(after), '');
}

/** Like `changedFields`, but without the label and the annotations that adoption itself adds and removes. */
export function changedFieldsExceptOwnership(before: KubeObject, after: KubeObject): string[] {
  const ownership = [
    join('metadata.labels', OWNER_LABEL),
    ...[LAST_APPLIED, INSTALLATION_ANNOTATION].map((name) => join('metadata.annotations', name)),
  ];
  return changedFields(before, after).filter((field) => !ownership.includes(field));
}

export function listFields(fields: string[]): string {
  return fields.slice(0, 6).join(', ') + (fields.length > 6 ? ` and ${fields.length - 6} more` : '');
}

function compare(a: unknown, b: unknown, path: string): string[] {
  if (isRecord(a) && isRecord(b)) {
    const keys = [...new Set([...Object.keys(a), ...Object.keys(b)])].sort();
    return keys.flatMap((key) => compare(own(a, key), own(b, key), join(path, key)));
  }
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
    return a.flatMap((item, index) => compare(item, b[index], `${path}[${index}]`));
  }
  return a === b ? [] : [path];
}

function own(record: Record<string, unknown>, key: string): unknown {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

function join(path: string, key: string): string {
  if (!/^[\w-]+$/.test(key)) return `${path}[${JSON.stringify(key)}]`;
  return path ? `${path}.${key}` : key;
}
