import type { DriftRule } from '../../api/addon.js';
import { isRecord, selects, type KubeObject, type ObjectRef } from '../../api/object.js';

export function isWhollyIgnored(rules: DriftRule[], ref: ObjectRef): boolean {
  return rules.some((rule) => rule.paths === undefined && selects(rule, ref));
}

export function ignoredPaths(rules: DriftRule[], ref: ObjectRef): string[] {
  return rules.flatMap((rule) => (selects(rule, ref) ? (rule.paths ?? []) : []));
}

/**
 * The manifest with the live object's value at each JSON pointer. Where the live object has none, the manifest's
 * value stays, unless `keepAbsent`. An index counts in the manifest's list, and `*` is every item. The live item is the
 * one with the same `name`, because others may have added items of their own.
 */
export function withLiveValues(
  manifest: KubeObject,
  live: KubeObject,
  pointers: string[],
  keepAbsent: boolean,
): KubeObject {
  const carry = (wanted: unknown, actual: unknown, [step, ...rest]: string[]): unknown => {
    if (step === undefined) return actual ?? (keepAbsent ? undefined : wanted);
    if (Array.isArray(wanted)) {
      return wanted.map((item: unknown, index) => {
        if (step !== '*' && step !== String(index)) return item;
        return carry(item, counterpart(item, index, actual), rest) ?? item;
      });
    }
    if (!isRecord(wanted)) return wanted;
    const value = carry(wanted[step], isRecord(actual) && Object.hasOwn(actual, step) ? actual[step] : undefined, rest);
    return { ...wanted, [step]: value };
  };
  return pointers.reduce((object, pointer) => carry(object, live, stepsOf(pointer)) as KubeObject, manifest);
}

function counterpart(item: unknown, index: number, list: unknown): unknown {
  if (!Array.isArray(list)) return undefined;
  if (!isRecord(item) || item.name === undefined) return list[index];
  return list.find((other) => isRecord(other) && other.name === item.name);
}

function stepsOf(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}
