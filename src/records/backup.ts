// Tells a ledger that was restored from a backup from one that an earlier resource of the same name left behind.
//
// Either has a uid that is not its resource's. But a restore gives the ledger's own Secret a new uid too, and the
// ledger knows the uid of the Secret that it was written to.
import type { ObjectMeta } from '../api/object.js';
import { emptyLedger, type Ledger } from './ledger.js';

/** A restore creates its Secrets one by one. For this long after the ledger's, a missing revision may yet arrive. */
const RESTORE_GRACE_MS = 10 * 60_000;

/**
 * Whether the ledger may have been copied into its Secret. One that does not name its Secret is assumed to be a copy.
 */
export function mayBeCopy({ secretUid }: Ledger, secret: ObjectMeta): boolean {
  return secretUid !== secret.uid;
}

/** The stored ledger as the resource with this uid sees it. A copy carries over, and an earlier resource's does not. */
export function ledgerFor(uid: string, stored: Ledger, secret: ObjectMeta): Ledger {
  const secretUid = secret.uid;
  if (stored.uid === uid && (stored.secretUid ?? secretUid) === secretUid) return { ...stored, secretUid };
  if (!mayBeCopy(stored, secret)) return { ...emptyLedger(uid), secretUid };
  const progress = { ...stored.progress, ...(stored.progress.current && { fromBackup: true }) };
  const unnamed = stored.installation === undefined && { anyInstallation: true };
  return { ...stored, ...unnamed, uid, secretUid, restoredAt: secret.creationTimestamp, progress };
}

/** Whether the ledger was restored so recently that the Secrets of its revisions may still be on their way. */
export function isRestoreUnderWay({ restoredAt }: Ledger, now: number): boolean {
  return restoredAt !== undefined && now < Date.parse(restoredAt) + RESTORE_GRACE_MS;
}
