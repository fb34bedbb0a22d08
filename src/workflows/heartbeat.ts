import { condition, defineQuery, defineSignal, setHandler } from '@temporalio/workflow';
import { BEAT } from '../api/heartbeat.js';

const BEATS_PER_RUN = 50;

/**
 * Counts signals, so that the operator can see that workflow tasks are carried out. A run ends while its history is
 * short, or when the operator has gone. The next signal starts another.
 */
export async function heartbeat(): Promise<void> {
  let beats = 0;
  setHandler(defineSignal(BEAT), () => {
    beats++;
  });
  setHandler(defineQuery<number>(BEAT), () => beats);
  await condition(() => beats >= BEATS_PER_RUN, '1h', { summary: 'Count heartbeats' });
}
