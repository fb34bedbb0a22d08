import type { AddonRef } from '../api/names.js';
import { digestOf } from './json.js';

/** A name that fits the limit, and that two different names are not shortened to. */
export function shorten(name: string, limit: number): string {
  if (name.length <= limit) return name;
  return `${name.slice(0, limit - 13).replace(/[^a-zA-Z0-9]+$/, '')}-${digestOf(name).slice(0, 12)}`;
}

/** The value of the owner label: `namespace.name` for an Addon, and `kind_key` for any other kind. */
export function ownerOf({ kind, key }: AddonRef): string {
  return shorten((kind === 'addon' ? '' : `${kind}_`) + key.replace('/', '.'), 63);
}

/** The Addon that a set has for a cluster. It is short enough to be a label's value. */
export function memberName(set: string, cluster: string): string {
  return shorten(`${set}-${cluster}`, 63);
}
