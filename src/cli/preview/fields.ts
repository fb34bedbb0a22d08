import { invalid } from '../../api/fault.js';
import { objectName } from '../../api/fields.js';
import { describe, isRecord, refOf, type KubeObject } from '../../api/object.js';

/** Refuses what an API server would have: a name that is none, and a misspelt field, which parsing drops in silence. */
export function assertAdmissible(resource: KubeObject, parsed: object): void {
  if (!objectName.safeParse(resource.metadata.name).success) {
    throw invalid('InvalidSpec', `${describe(refOf(resource))}: metadata.name must be a lower-case DNS name.`);
  }
  const unknown = dropped(resource.spec, parsed, 'spec');
  if (unknown.length > 0) {
    throw invalid(
      'InvalidSpec',
      `${describe(refOf(resource))}: there is no field ${unknown.slice(0, 5).join(' or ')}.`,
    );
  }
}

function dropped(given: unknown, parsed: unknown, path: string): string[] {
  if (Array.isArray(given) && Array.isArray(parsed)) {
    return given.flatMap((item, index) => dropped(item, parsed[index], `${path}[${index}]`));
  }
  if (!isRecord(given) || !isRecord(parsed)) return [];
  return Object.entries(given).flatMap(([key, value]) =>
    key in parsed ? dropped(value, parsed[key] ?? {}, `${path}.${key}`) : [`${path}.${key}`],
  );
}
