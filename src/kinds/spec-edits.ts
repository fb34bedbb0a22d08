import { refusal } from '../api/fault.js';
import { SPEC_OWNER_ANNOTATION } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { SpecEdit } from '../api/signals.js';

/**
 * Throws a refusal if a command may not edit this spec, because something else owns it or its generation is not the
 * expected one. Pass `undefined` for an edit that the spec has already, so that only the owner is checked.
 */
export function assertEditable({ metadata }: KubeObject, generation: number, edit: SpecEdit | undefined): void {
  const owner = metadata.annotations?.[SPEC_OWNER_ANNOTATION];
  if (owner !== undefined) {
    throw refusal('SpecOwned', `the spec belongs to ${JSON.stringify(owner.slice(0, 200))}, so change it there`);
  }
  if (edit?.type === 'upgrade' && edit.ifGeneration !== undefined && edit.ifGeneration !== generation) {
    throw refusal('GenerationChanged', `the generation is ${generation}, not ${edit.ifGeneration}`);
  }
}
