import type { Problem } from '../api/fault.js';
import { markdownText as text } from '../api/markdown.js';
import type { AddonStatus } from '../api/status.js';
import type { LoadedState } from './state.js';

const SHOWN = { workloads: 20, revisions: 5 };

/** The workflow's "current details" in Temporal UI. Lists, because the UI gives tables no borders or padding. */
export function detailsOf({ facts }: LoadedState, status: AddonStatus): string {
  const running = status.version && `${text(status.version)} (revision ${status.revision ?? 0})`;
  const workloads = status.workloads.slice(0, SHOWN.workloads).map(({ kind, namespace, name, desired, counts }) => {
    return `- ${kind} ${text(`${namespace}/${name}`)}: ${counts.available} of ${desired} pods available`;
  });
  const unlisted = status.workloads.length - workloads.length;
  const revisions = status.history
    .slice(-SHOWN.revisions)
    .reverse()
    .map(({ revision, version, outcome }) => `- Revision ${revision}, version ${text(version)}: ${outcome}`);
  const drift = status.conditions.find(({ type }) => type === 'Drifted');
  return [
    ...headlineOf(status),
    ...(drift ? [`**Drifted:** ${text(drift.message)}`] : []),
    [
      `- Cluster: ${facts.cluster ? text(facts.cluster) : 'the management cluster'}`,
      `- Wanted version: ${text(facts.version)}`,
      `- Last healthy version: ${running ?? 'none yet'}`,
      ...workloads,
      ...(unlisted > 0 ? [`- And ${unlisted} more workloads`] : []),
    ].join('\n'),
    ...(revisions.length > 1 ? ['**History**', revisions.join('\n')] : []),
    signalsHint(['rollback', 'retry', 'reconcile', 'suspend', 'resume']),
  ].join('\n\n');
}

export function headlineOf({ phase, reason, message }: Problem & { phase: string }): string[] {
  return [reason === phase ? `### ${phase}` : `### ${phase}: ${text(reason)}`, text(message)];
}

export function signalsHint(withoutInput: string[]): string {
  const others = withoutInput.map((name) => `\`${name}\``).join(', ');
  return `To act, choose More Actions, then Send a Signal: \`upgrade\` with data such as \`"v2"\`, or ${others}.`;
}
