import type { AddonRef } from '../api/names.js';
import { parseRequest, type Message } from '../api/signals.js';
import { localActivities, outcomeOrOutage } from './calls.js';

/** Crosses continue-as-new. */
export interface RequestState {
  /** The starter has said that there is one. */
  announced?: boolean;
  /** The one that has been taken up, until its annotation is removed. */
  token?: string;
}

/** Takes up the command in the annotation `fitout.dev/request`, once. After a failure the next call tries again. */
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

/** Call once the status shows the command's effect, since those who wait take the annotation's removal to mean that. */
export async function acknowledgeRequest(ref: AddonRef, state: RequestState): Promise<void> {
  if (state.token === undefined) return;
  const outcome = await outcomeOrOutage(
    'acknowledge',
    localActivities('Acknowledge the request').clearRequest(ref, state.token),
  );
  if ('value' in outcome) state.token = undefined;
}
