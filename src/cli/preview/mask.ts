import { groupKindOf, isRecord, type KubeObject } from '../../api/object.js';
import { withoutStringData } from '../../apply/objects/desired.js';
import { LAST_APPLIED } from '../../apply/objects/difference.js';
import { redact } from '../../kube/faults.js';

const MASK = '***';

/**
 * Hides a Secret's data, and the given secrets wherever else they stand. A value that is not the same in `other` gets
 * the note, so that a diff still shows that it changes.
 */
export function masked(object: KubeObject, secrets: string[], other?: { object?: KubeObject; note: string }): unknown {
  const secret = groupKindOf(object) === 'Secret';
  const visit = (value: unknown, twin: unknown, hidden: boolean): unknown => {
    if (Array.isArray(value))
      return value.map((item, index) => visit(item, Array.isArray(twin) ? twin[index] : undefined, hidden));
    if (isRecord(value)) {
      const entries = Object.entries(value).map(([key, item]) => {
        // kubectl's annotation is a copy of the whole object.
        const hide = hidden || (secret && (key === LAST_APPLIED || (key === 'data' && item === whole.data)));
        return [key, visit(item, isRecord(twin) ? twin[key] : undefined, hide)];
      });
      return Object.fromEntries(entries);
    }
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    const shown = hidden ? MASK : redact(String(value), secrets);
    if (!hidden && shown === String(value)) return value;
    return other && twin !== undefined && twin !== value ? `${shown} (${other.note})` : shown;
  };
  const whole = secret ? withoutStringData(object) : object;
  return visit(whole, other?.object, false);
}
