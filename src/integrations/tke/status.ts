import type { Phase } from '../../api/phases.js';
import type { AddonStatus } from '../../api/status.js';
import { DELETION_POLICY, SUSPEND } from './spec.js';

export interface TkeStatus {
  version?: string;
  storageVendorVersion?: string;
  phase?: string;
  reason?: string;
  retryCount?: number;
  lastReInitializingTimestamp?: string | null;
}

/** `null` removes a field. */
export type StatusPatch = { [Field in keyof TkeStatus]?: TkeStatus[Field] | null };

const TKE_PHASES: Record<Exclude<Phase, 'Terminating'>, string> = {
  Pending: 'Initializing',
  Initializing: 'Initializing',
  Reinitializing: 'Reinitializing',
  Checking: 'Checking',
  Running: 'Running',
  Upgrading: 'Upgrading',
  RollingBack: 'Upgrading',
  Failed: 'Failed',
  InvalidConfig: 'Failed',
};

/** TKEStack's `reason` is free text, and empty while nothing is wrong. */
const NORMAL_REASONS = ['Installing', 'Upgrading', 'Progressing', 'Healthy', 'Uninstalling'];

/** Returns the merge patch that updates a stored status. A field whose new value is unknown is left as it is. */
export function statusPatch(stored: TkeStatus, status: AddonStatus, storageVendorVersion?: string): StatusPatch {
  const wanted: TkeStatus = {
    phase: phaseOf(stored, status),
    reason: NORMAL_REASONS.includes(status.reason) ? '' : inTkeTerms(status.message),
    retryCount: status.retryCount,
    version: status.version,
    storageVendorVersion,
    // TKEStack keeps whole seconds, so anything finer would always differ from what is stored.
    lastReInitializingTimestamp: status.lastReInitializingTimestamp?.replace(/\.\d+Z$/, 'Z'),
  };
  const fields = Object.keys(wanted) as (keyof TkeStatus)[];
  return Object.fromEntries(
    fields
      .filter((field) => wanted[field] !== undefined && wanted[field] !== (stored[field] ?? ''))
      .map((field) => [field, wanted[field] === '' ? null : wanted[field]]),
  );
}

/**
 * Maps a phase to TKEStack's. Those include none for deletion, so a deletion shows only if it is blocked, as Failed.
 */
function phaseOf(stored: TkeStatus, { phase, reason }: AddonStatus): string | undefined {
  if (phase === 'Terminating') return reason === 'UninstallBlocked' ? 'Failed' : stored.phase;
  return TKE_PHASES[phase];
}

function inTkeTerms(message: string): string {
  return message
    .replaceAll('spec.deletionPolicy', `the annotation ${DELETION_POLICY}`)
    .replaceAll('spec.suspend', `the annotation ${SUSPEND}`);
}
