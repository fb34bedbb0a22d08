import { groupKindOf, isRecord, type KubeObject } from '../../api/object.js';
import { LAST_APPLIED, withoutStringData } from '../../apply/index.js';
import { redact } from '../../kube/faults.js';

const MASK = '***';

/**
 * Masks a Secret's data, and each of `secrets` wherever it occurs. A masked value that differs in `other.object` gets
 * `other.note` appended, so that a diff still shows the change.
 */
export function masked(object: KubeObject, secrets: string[], other?: { object?: KubeObject; note: string }): unknown {
  const isSecret = groupKindOf(object) === 'Secret';
  const visit = (value: unknown, otherValue: unknown, hidden: boolean): unknown => {
    if (Array.isArray(value))
      return value.map((item, index) => visit(item, Array.isArray(otherValue) ? otherValue[index] : undefined, hidden));
    if (isRecord(value)) {
      const entries = Object.entries(value).map(([key, item]) => {
        // kubectl's last-applied annotation holds a copy of the whole Secret.
        const hide = hidden || (isSecret && (key === LAST_APPLIED || (key === 'data' && item === normalised.data)));
        return [key, visit(item, isRecord(otherValue) ? otherValue[key] : undefined, hide)];
      });
      return Object.fromEntries(entries);
    }
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    const shown = hidden ? MASK : redact(String(value), secrets);
    if (!hidden && shown === String(value)) return value;
    return other && otherValue !== undefined && otherValue !== value ? `${shown} (${other.note})` : shown;
  };
  const normalised = isSecret ? withoutStringData(object) : object;
  return visit(normalised, other?.object, false);
}
