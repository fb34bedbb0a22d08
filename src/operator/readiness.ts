import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../api/log.js';
import { API_VERSION } from '../api/names.js';
import type { KubeClient } from '../kube/client.js';

const POLL = { timeoutMs: 5000, whenUpMs: 5000, whenDownMs: 1000 };

/** The checks behind /readyz. Each answers from memory, so a probe never waits for another server. */
export class Readiness {
  readonly #checks = new Map<string, () => boolean>();

  /** Adds a check, or replaces the one of that name. */
  add(name: string, isOk: () => boolean): void {
    this.#checks.set(name, isOk);
  }

  results(): { name: string; ok: boolean }[] {
    return [...this.#checks].map(([name, isOk]) => ({ name, ok: isOk() }));
  }
}

/**
 * Calls `probe` repeatedly until the signal aborts, and `onDown` each time that it begins to fail. Returns a function
 * that says whether the last call succeeded.
 */
export function poll(
  probe: (timeoutMs: number) => Promise<unknown>,
  onDown: (error: unknown) => void,
  signal: AbortSignal,
): () => boolean {
  let ok: boolean | undefined;
  void (async () => {
    while (!signal.aborted) {
      ok = await probe(POLL.timeoutMs).then(
        () => true,
        (error: unknown) => {
          if (ok !== false && !signal.aborted) onDown(error);
          return false;
        },
      );
      await sleep(ok ? POLL.whenUpMs : POLL.whenDownMs, undefined, { signal }).catch(() => undefined);
    }
  })();
  return () => ok === true;
}

/**
 * Polls the discovery of Fitout's API group. That needs no RBAC, yet shows that the credentials are accepted and the
 * CRDs are installed.
 */
export function pollKubernetes(management: KubeClient, log: Log, signal: AbortSignal): () => boolean {
  return poll(
    (timeoutMs) => management.request({ path: `/apis/${API_VERSION}`, timeoutMs }),
    (error) => log.warn({ cause: String(error) }, "The management cluster is out of reach, or lacks Fitout's CRDs."),
    signal,
  );
}
