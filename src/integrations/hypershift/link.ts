import { z } from 'zod';
import type { AddonSpec } from '../../api/addon.js';
import { GROUP } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import type { AddonResource } from '../../kinds/index.js';
import { digestOf } from '../../kube/json.js';
import { shorten } from '../../kube/naming.js';

/** The annotation on an Addon that holds its guest's management state, as last read. */
export const GUEST_ANNOTATION = `${GROUP}/guest`;

/**
 * Connects an Addon to a guest cluster. Changing the guest or the prefix makes a new link, so cleaning up on an old
 * guest never delays the new one.
 */
export interface Link {
  /** The link's name, which is also that of its mirror Secret. */
  name: string;
  addon: string;
  guestCluster: string;
  conditionPrefix: string;
}

const guestAnnotation = z.object({
  link: z.string(),
  managementState: z.enum(['Managed', 'Unmanaged', 'Removed']).optional(),
  /** Why the management state could not be read, if it never has been. */
  problem: z.string().optional(),
});
export type GuestAnnotation = z.output<typeof guestAnnotation>;
export type ManagementState = NonNullable<GuestAnnotation['managementState']>;

export function linkOf(addon: string, { hypershift, cluster }: AddonSpec): Link | undefined {
  const { guestCluster, conditionPrefix } = hypershift ?? {};
  if (!guestCluster || !conditionPrefix || cluster) return undefined;
  const name = `${shorten(`fitout-guest-${addon}`, 240)}-${digestOf([addon, guestCluster, conditionPrefix]).slice(0, 10)}`;
  return { name, addon, guestCluster, conditionPrefix };
}

/** Returns an Addon's link. A tenant's Addon has none, because tenants may not use `spec.hypershift`. */
export function linkOfAddon({ trusted, object, spec }: AddonResource): Link | undefined {
  return trusted ? linkOf(object.metadata.name, spec) : undefined;
}

/** Reads the Addon's guest annotation. Returns `undefined` if it is malformed or belongs to another link. */
export function guestAnnotationOf({ metadata }: KubeObject, link: Link): GuestAnnotation | undefined {
  const found = parseStored(guestAnnotation, metadata.annotations?.[GUEST_ANNOTATION]);
  return found?.link === link.name ? found : undefined;
}

/**
 * Parses JSON that Fitout wrote but that someone may have edited. Malformed JSON counts as absent, and is rewritten.
 */
export function parseStored<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}
