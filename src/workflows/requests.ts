import { proxyLocalActivities, TemporalFailure } from '@temporalio/workflow';
import type { Outcome } from '../api/activities.js';
import type { AddonRef } from '../api/names.js';
import type { RequestActivities } from '../api/set-activities.js';
import { parseRequest, type Message } from '../api/signals.js';

const local = (summary: string) =>
  proxyLocalActivities<RequestActivities>({ summary, startToCloseTimeout: '1m', retry: { maximumAttempts: 2 } });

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
  const outcome = await tolerantly(local('Read the request').readRequest(ref));
  if (!outcome || !('value' in outcome)) {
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
  const outcome = await tolerantly(local('Acknowledge the request').clearRequest(ref, state.token));
  if (outcome && 'value' in outcome) state.token = undefined;
}

async function tolerantly<T>(activity: Promise<Outcome<T>>): Promise<Outcome<T> | undefined> {
  try {
    return await activity;
  } catch (error) {
    if (error instanceof TemporalFailure) return undefined;
    throw error;
  }
}
