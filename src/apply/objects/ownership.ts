// Server-side apply removes a field that leaves the manifest only if nobody else manages it. So an adopted object
// behaves as if Fitout had installed it only once the installer's fields have become Fitout's.
import { FIELD_MANAGER } from '../../api/names.js';
import type { FieldSet, KubeObject, ManagedFields } from '../../api/object.js';
import { LAST_APPLIED } from './difference.js';
import { isEmpty, overlaps, subtract, union, withoutFields } from './field-sets.js';

const LAST_APPLIED_FIELD: FieldSet = { 'f:metadata': { 'f:annotations': { [`f:${LAST_APPLIED}`]: {} } } };

export interface Takeover {
  /** To be written before the first apply. */
  managedFields: ManagedFields[];
  /** The object less the installer's fields that the manifest lacks, which that apply will remove. */
  stripped: KubeObject;
}

const appliedBy = (manager: string) => (entry: ManagedFields) =>
  entry.manager === manager && entry.operation === 'Apply' && !entry.subresource;

export function ownFields({ metadata }: KubeObject): FieldSet {
  return metadata.managedFields?.find(appliedBy(FIELD_MANAGER))?.fieldsV1 ?? {};
}

/**
 * An installer is any manager that set a field which the manifest sets too. Autoscalers and injectors are not, and keep
 * what they manage. So do installers' own labels and annotations. `applied` is the result of a dry run.
 */
export function planTakeover(live: KubeObject, applied: KubeObject): Takeover {
  const ours = ownFields(applied);
  // The server makes up a manager for an object that has none, at its first apply.
  const entries = live.metadata.managedFields ?? applied.metadata.managedFields ?? [];
  let taken = union(ours, LAST_APPLIED_FIELD);
  const others = entries.flatMap((entry): ManagedFields[] => {
    const fields = entry.fieldsV1 ?? {};
    if (appliedBy(FIELD_MANAGER)(entry)) return [];
    if (entry.subresource || entry.apiVersion !== applied.apiVersion) return [entry];
    if (!overlaps(fields, ours) && !overlaps(fields, LAST_APPLIED_FIELD)) return [entry];
    const { 'f:metadata': metadata = {}, 'f:status': status, ...body } = fields;
    const left = subtract({ 'f:metadata': metadata }, union(taken, { 'f:metadata': { '.': {} } }));
    taken = union(taken, body);
    return isEmpty(left) ? [] : [{ ...entry, fieldsV1: left }];
  });

  const held = others.reduce((all, entry) => union(all, entry.fieldsV1 ?? {}), ours);
  const own = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    apiVersion: applied.apiVersion,
    fieldsType: 'FieldsV1',
  } as const;
  return {
    managedFields: [{ ...own, fieldsV1: taken }, ...others],
    stripped: withoutFields(applied, taken, held) as KubeObject,
  };
}

/** Gives Fitout's fields to kubectl, so that the next `kubectl apply --server-side` meets no conflict. */
export function handBack({ metadata: { managedFields = [] } }: KubeObject): ManagedFields[] | undefined {
  const own = managedFields.find(appliedBy(FIELD_MANAGER));
  if (!own) return undefined;
  const heir = managedFields.find(appliedBy('kubectl'));
  const inherited = { ...own, manager: 'kubectl', fieldsV1: union(own.fieldsV1 ?? {}, heir?.fieldsV1 ?? {}) };
  return [inherited, ...managedFields.filter((entry) => entry !== own && entry !== heir)];
}

/** Who last changed the object, other than Fitout and the writers of status. */
export function lastEditor({ metadata: { managedFields = [] } }: KubeObject): string | undefined {
  return managedFields
    .filter(({ manager, subresource }) => manager !== FIELD_MANAGER && subresource !== 'status')
    .sort((a, b) => (b.time ?? '').localeCompare(a.time ?? ''))[0]?.manager;
}
