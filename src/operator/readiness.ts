import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../api/log.js';
import { API_VERSION } from '../api/names.js';
import type { KubeClient } from '../kube/client.js';

const POLL = { timeoutMs: 5000, whenUpMs: 5000, whenDownMs: 1000 };

/** What a process needs in order to do its work. Each check answers from memory, so a probe never waits. */
export class Readiness {
  readonly #checks = new Map<string, () => boolean>();

  /** Replaces any check of that name. */
  add(name: string, isOk: () => boolean): void {
    this.#checks.set(name, isOk);
  }

  results(): { name: string; ok: boolean }[] {
    return [...this.#checks].map(([name, isOk]) => ({ name, ok: isOk() }));
  }
}

/** Asks again and again until the signal aborts. The function that it returns says whether the last try succeeded. */
export function poll(
  ask: (timeoutMs: number) => Promise<unknown>,
  onLoss: (error: unknown) => void,
  signal: AbortSignal,
): () => boolean {
  let ok: boolean | undefined;
  void (async () => {
    while (!signal.aborted) {
      ok = await ask(POLL.timeoutMs).then(
        () => true,
        (error: unknown) => {
          if (ok !== false && !signal.aborted) onLoss(error);
          return false;
        },
      );
      await sleep(ok ? POLL.whenUpMs : POLL.whenDownMs, undefined, { signal }).catch(() => undefined);
    }
  })();
  return () => ok === true;
}

/** Discovery of Fitout's own group needs no RBAC, yet shows that the credentials are accepted and the CRDs are there. */
export function pollKubernetes(management: KubeClient, log: Log, signal: AbortSignal): () => boolean {
  return poll(
    (timeoutMs) => management.request({ path: `/apis/${API_VERSION}`, timeoutMs }),
    (error) => log.warn({ cause: String(error) }, "The management cluster is out of reach, or lacks Fitout's CRDs."),
    signal,
  );
}
