// A request is a command that a user makes through the Kubernetes API, in the annotation `fitout.dev/request`, so it
// needs no access to Temporal. The starter sees the annotation and sends the signal `request`. The workflow then reads
// the annotation, carries the command out, and removes the annotation.
import type { AddonRef } from '../../api/names.js';
import { parseRequest, type Message } from '../../api/signals.js';
import { localActivities, outcomeOrOutage } from './calls.js';

/** This state crosses continue-as-new, so its keys are never renamed. */
export interface RequestState {
  /** The starter has signalled a request that has not been read yet. */
  announced?: boolean;
  /** Identifies the request that was read last, until its annotation is removed. */
  token?: string;
}

/** Returns the requested command, once. If the annotation cannot be read, the next call tries again. */
export async function takeRequest(ref: AddonRef, state: RequestState): Promise<Message | undefined> {
  if (!state.announced) return undefined;
  state.announced = false;
  const outcome = await outcomeOrOutage('request', localActivities('Read the request').readRequest(ref));
  if ('fault' in outcome) {
    state.announced = true;
    return undefined;
  }
  if (!outcome.value || outcome.value.token === state.token) return undefined;
  state.token = outcome.value.token;
  return parseRequest(outcome.value);
}

/**
 * Removes the annotation. Call it once the status shows the command's effect, because the CLI takes the removal to mean
 * that.
 */
export async function acknowledgeRequest(ref: AddonRef, state: RequestState): Promise<void> {
  if (state.token === undefined) return;
  const outcome = await outcomeOrOutage(
    'acknowledge',
    localActivities('Acknowledge the request').clearRequest(ref, state.token),
  );
  if ('value' in outcome) state.token = undefined;
}
