/** What went wrong, in words that are safe for status, events and workflow history. */
export interface Problem {
  /** CamelCase. */
  reason: string;
  message: string;
}

/** Ends the message of an addon that will not go on by itself. */
export const RETRY_ADVICE = 'Change the spec, or send the signal "retry".';

/**
 * - `invalid`: the inputs are wrong, and only a change to them can help.
 * - `refusal`: a server said no. Trying again spends a retry.
 * - `outage`: nobody answered, so nothing is known. It is retried for ever.
 */
export type FaultClass = 'invalid' | 'refusal' | 'outage';

/** An expected failure. Its message starts with the object that it is about, and never holds a secret. */
export class Fault extends Error implements Problem {
  override readonly name = 'Fault';

  constructor(
    readonly faultClass: FaultClass,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

export const invalid = (reason: string, message: string): Fault => new Fault('invalid', reason, message);
export const refusal = (reason: string, message: string): Fault => new Fault('refusal', reason, message);
export const outage = (reason: string, message: string): Fault => new Fault('outage', reason, message);

/** Whether it is an answer, which asking again would not change. Anything else leaves the matter in doubt. */
export function isDefinite(error: unknown): error is Fault {
  return error instanceof Fault && error.faultClass !== 'outage';
}
