import { invalid, type Fault } from '../api/fault.js';

export const MIB = 2 ** 20;

/** What one render may take. docs/sources.md lists them. */
export const LIMITS = {
  /** A download, and the manifests of one source once they are unpacked or rendered. */
  sourceBytes: 64 * MIB,
  /** A Git repository at one commit, packed or checked out. */
  checkoutBytes: 1024 * MIB,
  checkoutFiles: 200_000,
  objects: 5000,
  /** For one parse, or one run of Helm or Kustomize. */
  renderMs: 60_000,
  parserHeapBytes: 512 * MIB,
  programBytes: 1024 * MIB,
  fetchMs: 180_000,
  /** How long a server may say nothing. */
  silenceMs: 20_000,
};

export function tooLarge(what: string, bytes = LIMITS.sourceBytes): Fault {
  return invalid('TooLarge', `${what} is larger than the limit of ${bytes / MIB} MiB.`);
}

export function tooManyObjects(what: string): Fault {
  return invalid('TooLarge', `${what} holds more than the limit of ${LIMITS.objects} objects.`);
}

export function tooSlow(what: string, ms = LIMITS.renderMs): Fault {
  return invalid('TooSlow', `${what} took longer than the limit of ${ms / 1000}s.`);
}

export function tooHungry(what: string, bytes: number): Fault {
  return invalid('TooLarge', `${what} needs more than the limit of ${bytes / MIB} MiB of memory.`);
}
