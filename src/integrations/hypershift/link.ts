import { z } from 'zod';
import type { AddonSpec } from '../../api/addon.js';
import { GROUP } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import type { AddonResource } from '../../kinds/kind.js';
import { digestOf } from '../../kube/json.js';
import { shorten } from '../../kube/naming.js';

/** On an Addon: what its guest was last heard to say. */
export const GUEST_ANNOTATION = `${GROUP}/guest`;

/** An Addon's tie to a guest. Another guest or prefix is another link, so an old guest never holds up a new one. */
export interface Link {
  /** Also the name of its mirror. */
  name: string;
  addon: string;
  guestCluster: string;
  conditionPrefix: string;
}

const note = z.object({
  link: z.string(),
  managementState: z.enum(['Managed', 'Unmanaged', 'Removed']).optional(),
  /** Why the state has never been read. */
  problem: z.string().optional(),
});
export type Note = z.output<typeof note>;
export type ManagementState = NonNullable<Note['managementState']>;

export function linkOf(addon: string, { hypershift, cluster }: AddonSpec): Link | undefined {
  const { guestCluster, conditionPrefix } = hypershift ?? {};
  if (!guestCluster || !conditionPrefix || cluster) return undefined;
  const name = `${shorten(`fitout-guest-${addon}`, 240)}-${digestOf([addon, guestCluster, conditionPrefix]).slice(0, 10)}`;
  return { name, addon, guestCluster, conditionPrefix };
}

/** A tenant's Addon has none: its `spec.hypershift` is refused. */
export function linkOfSubject({ trusted, object, spec }: AddonResource): Link | undefined {
  return trusted ? linkOf(object.metadata.name, spec) : undefined;
}

/** The annotation, unless it is damaged or about another link. */
export function noteOf({ metadata }: KubeObject, link: Link): Note | undefined {
  const found = parseStored(note, metadata.annotations?.[GUEST_ANNOTATION]);
  return found?.link === link.name ? found : undefined;
}

/** Reads JSON that Fitout wrote and someone may have edited. What is damaged counts as absent, and is written again. */
export function parseStored<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}
