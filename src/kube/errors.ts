import { isRecord } from '../api/object.js';

export interface Cause {
  reason?: string;
  message?: string;
  field?: string;
}

interface Status {
  reason?: string;
  message?: string;
  details?: { name?: string; kind?: string; causes?: Cause[] };
}

/**
 * A working API server said no. The server's own words can quote what was sent, secrets included, so they are kept
 * out of `message` and out of the enumerable fields that a logger prints. `explain` makes them safe to show.
 */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly #status: Status;

  constructor(
    readonly code: number,
    body: unknown,
  ) {
    const status: Status = isRecord(body) && body.kind === 'Status' ? body : {};
    super(`the API server answered ${code} ${status.reason ?? ''}`.trim());
    this.#status = status;
  }

  get status(): Status {
    return this.#status;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** For `.catch`: turns the given answers into `undefined`. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  };
}

/** Server-side apply answers 500, not 400, to a manifest that does not fit its kind's schema. */
export function isSchemaMismatch({ status }: ApiError): boolean {
  return /^failed to (create typed patch object|convert new object)/.test(status.message ?? '');
}

/** Runs a read-modify-write again, from its read, when someone else wrote first. */
export async function retryingConflicts<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, 409) || tries === 8) throw error;
    }
  }
}
