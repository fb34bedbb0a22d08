// Set algebra on the trees in `managedFields`. A key with an empty value is a member, and so is a node with a `.` key.
import { isDeepStrictEqual } from 'node:util';
import { isRecord, type FieldSet } from '../../api/object.js';
import { parseJson } from '../../kube/json.js';

export function isEmpty(set: FieldSet): boolean {
  return Object.keys(set).length === 0;
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const both = Object.entries(b).map(([key, child]): [string, FieldSet] => {
    const other = a[key];
    if (!other) return [key, child];
    // A member that gains children needs its dot to stay a member.
    return [key, isEmpty(other) === isEmpty(child) ? union(other, child) : { '.': {}, ...other, ...child }];
  });
  return { ...a, ...Object.fromEntries(both) };
}

export function subtract(a: FieldSet, b: FieldSet): FieldSet {
  const left = Object.entries(a).flatMap(([key, child]): [string, FieldSet][] => {
    const other = b[key];
    const rest = other ? subtract(child, other) : child;
    return other && isEmpty(rest) ? [] : [[key, rest]];
  });
  return Object.fromEntries(left);
}

/** Whether they share a value. Having fields in the same map or list does not count. */
export function overlaps(a: FieldSet, b: FieldSet): boolean {
  return Object.entries(a).some(([key, child]) => {
    const other = b[key];
    return key !== '.' && other !== undefined && (isEmpty(child) ? isEmpty(other) : overlaps(child, other));
  });
}

/** The value as it would be if the `dropped` fields were removed, except for those that are `held` too. */
export function withoutFields(value: unknown, dropped: FieldSet, held: FieldSet | undefined): unknown {
  const visit = (child: unknown, key: string | undefined): unknown[] => {
    const [gone, stays] = key === undefined ? [] : [dropped[key], held?.[key]];
    if (!gone) return [child];
    return !stays && (isEmpty(gone) || '.' in gone) ? [] : [withoutFields(child, gone, stays)];
  };
  if (Array.isArray(value)) {
    return value.flatMap((item) =>
      visit(
        item,
        Object.keys(dropped).find((key) => identifies(key, item)),
      ),
    );
  }
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, child]) => visit(child, `f:${name}`).map((kept) => [name, kept])),
  );
}

function identifies(key: string, item: unknown): boolean {
  if (key.startsWith('v:')) return isDeepStrictEqual(parseJson(key.slice(2)), item);
  if (!key.startsWith('k:') || !isRecord(item)) return false;
  return Object.entries(parseJson(key.slice(2)) as object).every(([name, value]) =>
    isDeepStrictEqual(item[name], value),
  );
}
