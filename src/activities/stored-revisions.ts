// Loads an addon's stored revisions, and notices when their Secrets have been deleted.
import { isDefinite, outage } from '../api/fault.js';
import { dropRevision, isRestoreUnderWay, superseded, withProgress, type Manifests } from '../records/index.js';
import type { ActivityContext } from './context.js';
import { emitEvent } from './events.js';

/** Loads a stored revision. If its Secrets are lost, it is dropped from the ledger, and the step is superseded. */
export async function loadRevision(context: ActivityContext, revision: number): Promise<Manifests> {
  const { env, attempt } = context;
  const manifests = await env.revisions.load(attempt.records, attempt.ledger, revision);
  if (manifests) return manifests;
  if (isRestoreUnderWay(attempt.ledger, Date.now())) {
    throw outage('RestoreIncomplete', `The ledger has been restored, but not the Secrets of revision ${revision}.`);
  }
  return forgetRevision(context, revision);
}

/**
 * Makes sure that the running revision, and the one that a rollback would return to, are still stored. The worker's
 * cache would otherwise hide their loss until a restart.
 */
export async function ensureRevisionsStored(context: ActivityContext): Promise<void> {
  const { env, addon, attempt } = context;
  const { current, lastHealthy } = attempt.ledger.progress;
  for (const revision of new Set([lastHealthy, current?.verdict === 'Healthy' ? current.revision : undefined])) {
    if (revision === undefined) continue;
    // A refusal, as by a quota, must not stop the check or the upgrade. The next check tries again.
    const found = await env.revisions.ensureStored(attempt, revision).catch((error: unknown) => {
      if (!isDefinite(error)) throw error;
      return error;
    });
    if (found === 'intact') continue;
    if (found === 'lost') {
      if (!isRestoreUnderWay(attempt.ledger, Date.now())) await forgetRevision(context, revision);
      continue;
    }
    const deleted = `A Secret of revision ${revision} was deleted`;
    const event =
      found === 'storedAgain'
        ? { reason: 'RevisionStoredAgain', message: `${deleted}, and has been stored again.` }
        : { reason: 'RevisionNotStored', message: `${deleted}, and cannot be stored again. ${found.message}` };
    await emitEvent(env, addon, { type: 'Warning', ...event });
  }
}

async function forgetRevision({ env, addon, attempt }: ActivityContext, revision: number): Promise<never> {
  await attempt.update((ledger) => withProgress(ledger, dropRevision(ledger.progress, revision)));
  const message = `The Secrets of revision ${revision} are missing or damaged, so it is forgotten.`;
  await emitEvent(env, addon, { type: 'Warning', reason: 'RevisionLost', message });
  throw superseded('a revision is lost');
}
