import { HOOK_RUNNING, type Identity, type LedgerSummary, type Notice } from '../api/activities.js';
import { refOf } from '../api/object.js';
import type { Conclusion } from '../api/progress.js';
import type { AddonStatus } from '../api/status.js';
import { summarise, withConclusion } from '../apply/ledger.js';
import { explained } from '../kube/explain.js';
import { announce, kindOf, loadSubject, recordsOf, type Environment } from './environment.js';

const ORDINARY = [
  'Installing',
  'Upgrading',
  'Progressing',
  HOOK_RUNNING,
  'Healthy',
  'Uninstalling',
  'Suspended',
  'DependencyNotReady',
];

export async function reportStatus(
  env: Environment,
  addon: Identity,
  status: AddonStatus,
  notices: Notice[],
): Promise<string | null> {
  const subject = await loadSubject(env, addon);
  for (const notice of notices) await announce(env, subject, notice);
  const { news, resourceVersion } = await kindOf(env, addon)
    .report(subject, status)
    .catch(explained(refOf(subject.object)));
  for (const { reason, message } of news) {
    const type = ORDINARY.includes(reason) ? 'Normal' : 'Warning';
    await announce(env, subject, { type, reason, message: `${status.phase}: ${message}` });
  }
  return resourceVersion ?? null;
}

export async function recordConclusion(
  env: Environment,
  addon: Identity,
  conclusion: Conclusion,
): Promise<LedgerSummary> {
  const now = new Date().toISOString();
  return summarise(
    await recordsOf(env, addon).updateLedger(addon.uid, (ledger) => withConclusion(ledger, conclusion, now)),
  );
}
