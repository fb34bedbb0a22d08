import { condition } from '@temporalio/workflow';
import type { Outcome } from '../api/activities.js';
import { markdownText } from '../api/markdown.js';
import type { AddonRef } from '../api/names.js';
import { activities, localActivities, outcomeOrOutage } from './calls.js';
import type { Inbox } from './inbox.js';
import type { State, Step } from './state.js';

/** Carries out one step: an activity, or a durable timer that a signal cuts short. */
export async function perform(ref: AddonRef, state: State, step: Step, inbox: Inbox): Promise<Outcome<unknown>> {
  if (step.type === 'wait') {
    // A wake-up that came during the last step must not end a wait for the management cluster, or it would spin.
    const pending = state.woken && (state.stalls.home?.until ?? 0) <= Date.now();
    if (!pending && !inbox.hasMail()) {
      await condition(() => inbox.hasMail(), Math.max(step.until - Date.now(), 1), { summary: step.summary });
    }
    return { value: null };
  }
  return outcomeOrOutage(step.type, call(ref, state, step));
}

function call(ref: AddonRef, state: State, step: Exclude<Step, { type: 'wait' }>): Promise<Outcome<unknown>> {
  const addon = { ...ref, uid: state.facts?.uid ?? '', cluster: state.facts?.cluster };
  switch (step.type) {
    case 'read':
      return localActivities('Read the resource').readAddon(ref);
    case 'report':
      return localActivities(`Report ${step.status.phase}`).reportStatus(addon, step.status, state.notices);
    case 'edit':
      return activities(`Write the spec: ${step.edit.type}`).editSpec(addon, step.edit);
    case 'record':
      return localActivities(`Record: ${step.conclusion.type}`).recordConclusion(addon, step.conclusion);
    case 'forget':
      return localActivities('Delete the records').forgetAddon(ref);
    case 'apply':
      return activities(`Apply version ${markdownText(step.version)}`).applyInputs(addon, step.digest, step.onReplace);
    case 'restore':
      return activities(`Restore revision ${step.revision}`).restoreRevision(addon, step.revision, step.onReplace);
    case 'check':
      return activities('Check health and drift').checkHealth(addon, step.leave);
    case 'checkup':
      return activities('Routine check').checkUp(addon, step.leave);
    case 'prune':
      return activities('Prune what is no longer wanted').prune(addon);
    case 'withdraw':
      return activities('Remove what the failed install created').withdraw(addon);
    case 'uninstall':
      return activities('Uninstall').uninstall(addon);
    case 'dismiss':
      return Promise.resolve({ value: null });
  }
}
