import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOOK_RUNNING } from '../../api/activities.js';
import { formatDuration, parseDuration } from '../../api/duration.js';
import { Fault, isDefinite, outage, refusal } from '../../api/fault.js';
import { describe, idOf, type KubeObject } from '../../api/object.js';
import { judge } from '../../health/judge.js';
import { ignoring } from '../../kube/errors.js';
import { redact, rethrowAsFault } from '../../kube/faults.js';
import { NAMESPACES, pathOf } from '../../kube/paths.js';
import { superseded, type Attempt } from '../../records/attempt.js';
import type { HookAttempt, HookRecord, HookRun, HookTiming } from '../../records/hook-runs.js';
import { entriesById, withEntries } from '../../records/ledger.js';
import type { Manifests } from '../../records/revisions.js';
import { observeObjects } from '../check/evidence.js';
import type { ServedObject } from '../objects/change.js';
import { resolveDesiredState, secretsOf } from '../objects/desired.js';
import { faultOf, isServed, unknownKind } from '../objects/preflight.js';
import type { ApplyTarget } from '../target.js';
import { cleanUp, ensureHook, outcomeOfHook, runsToCompletion, ttlOf } from './objects.js';
import { deletePolicyOf, hooksFor, isUnderWay } from './selection.js';

/** How long to wait for a hook before the workflow takes over the waiting. */
const WAITS_MS = [100, 200, 400, 800];

/** Twice the longest that the workflow waits between two looks. */
const LONGEST_POLL_MS = 30_000;

/** Runs one revision's hooks for the action that the ledger names. */
export class Hooks {
  constructor(
    private readonly target: ApplyTarget,
    private readonly attempt: Attempt,
    private readonly manifests: Manifests,
  ) {}

  /** Whether there are hooks at this point that have not all succeeded. */
  arePending(when: HookTiming): boolean {
    return this.#listed(when).length > 0 && !this.attempt.ledger.hooks?.[when]?.done;
  }

  /** Goes on with the hooks that an earlier attempt left running, if any. */
  async resume(): Promise<void> {
    for (const when of ['pre', 'post'] as const)
      if (isUnderWay(this.attempt.ledger.hooks?.[when])) await this.run(when);
  }

  /** Returns once they have all succeeded. Throws the outage `HOOK_RUNNING` until then, and a refusal if one fails. */
  async run(when: HookTiming): Promise<void> {
    if (!this.arePending(when)) return;
    const { target, attempt } = this;
    const last = attempt.ledger.hooks?.[when];
    if (!isUnderWay(last)) {
      if (last) await cleanUp(target, attempt, last);
      await this.#save(when, { token: randomUUID().slice(0, 13), hooks: [] });
    }
    for (const [index, hook] of this.#listed(when).entries()) {
      if (this.#round(when).hooks[index]?.outcome) continue;
      try {
        await this.#runOne(when, index, hook);
      } catch (error) {
        if (!isDefinite(error)) throw error;
        await this.#note(when, index, { outcome: 'Failed' });
        await cleanUp(target, attempt, this.#round(when));
        throw refusal(
          error.faultClass === 'invalid' ? 'HookFailed' : error.reason,
          redact(error.message, secretsOf(this.manifests)),
        );
      }
    }
    await cleanUp(target, attempt, this.#round(when));
    await this.#save(when, { ...this.#round(when), done: true });
  }

  async #runOne(when: HookTiming, index: number, hook: KubeObject): Promise<void> {
    const { target, attempt, manifests } = this;
    const [item] = (await resolveDesiredState(target, { objects: [hook], targetNamespace: manifests.targetNamespace }))
      .items;
    if (!item) return;
    const record = { ...item.ref, startedAt: Date.now(), deleteOn: deletePolicyOf(hook).deleteOn, ttl: ttlOf(item) };
    if (!this.#round(when).hooks[index]) await this.#begin(when, record);
    if (!isServed(item)) throw unknownKind(item);

    let live: KubeObject | undefined;
    for (const wait of [0, ...WAITS_MS]) {
      await sleep(wait);
      const { token, hooks } = this.#round(when);
      live = await ensureHook(target, attempt, item, token).catch((error: unknown) => {
        throw faultOf(error, item, secretsOf(manifests));
      });
      const outcome = live && outcomeOfHook(live);
      if (outcome === 'Succeeded') return this.#note(when, index, { outcome });
      if (outcome === 'Failed') throw await this.#failure(when, item, 'failed', live);
      // An outage before the hook could be created takes none of its time.
      if (live && !hooks[index]?.created) await this.#note(when, index, { created: true, startedAt: Date.now() });
    }

    const timeout = parseDuration(target.policy.health.timeout);
    if ((await this.#timeTaken(when, index)) >= timeout) {
      throw await this.#failure(when, item, `did not finish within ${formatDuration(timeout)} (health.timeout)`, live);
    }
    const awaited = live && runsToCompletion(live) ? 'to finish' : 'to be deleted, so that it can be made again';
    throw outage(HOOK_RUNNING, `Waiting for the ${when}-${this.#run().action} hook ${describe(item.ref)} ${awaited}.`);
  }

  /** A long gap between two looks was an outage or a suspension, which takes none of the hook's time. */
  async #timeTaken(when: HookTiming, index: number): Promise<number> {
    const now = Date.now();
    const { startedAt = now, seenAt = startedAt } = this.#round(when).hooks[index] ?? {};
    const start = now - seenAt > LONGEST_POLL_MS ? startedAt + now - seenAt : startedAt;
    await this.#note(when, index, { startedAt: start, seenAt: now });
    return now - start;
  }

  async #failure(when: HookTiming, item: ServedObject, fate: string, live: KubeObject | undefined): Promise<Fault> {
    const name = describe(item.ref);
    const observed = live ? await observeObjects(this.target, [{ item, live }], this.attempt.ledger.progress) : [];
    const withoutSecrets = (text: string) => redact(text, secretsOf(this.manifests));
    const cause = live
      ? judge(observed, { ignore: [], checks: [] }, Date.now(), withoutSecrets)
          .message.replace(name, '')
          .replace(/^:? /, '')
      : 'an earlier object of its name is still being deleted';
    return refusal(
      'HookFailed',
      `${name}, a ${when}-${this.#run().action} hook, ${fate}: ${cause.replace(/\.$/, '')}.`,
    );
  }

  #listed(when: HookTiming): KubeObject[] {
    const run = this.attempt.ledger.hooks;
    return run && !run.finished ? hooksFor(this.manifests.release, `${when}-${run.action}`) : [];
  }

  #run(): HookRun {
    const run = this.attempt.ledger.hooks;
    if (!run) throw superseded('the hooks are forgotten');
    return run;
  }

  #round(when: HookTiming): HookAttempt {
    return this.#run()[when] ?? { token: '', hooks: [] };
  }

  /** An object that an earlier revision kept installed, and that is a hook now, is no longer to be pruned. */
  async #begin(when: HookTiming, record: HookRecord): Promise<void> {
    const round = this.#round(when);
    await this.#save(when, { ...round, hooks: [...round.hooks, record] });
    const entry = entriesById(this.attempt.ledger).get(idOf(record));
    if (entry && entry.revision !== this.#run().revision)
      await this.attempt.update((ledger) => withEntries(ledger, [], [entry]));
  }

  #note(when: HookTiming, index: number, news: Partial<HookRecord>): Promise<void> {
    const round = this.#round(when);
    return this.#save(when, {
      ...round,
      hooks: round.hooks.map((record, at) => (at === index ? { ...record, ...news } : record)),
    });
  }

  #save(when: HookTiming, round: HookAttempt): Promise<void> {
    const hooks = { ...this.#run(), [when]: round };
    return this.attempt.update((ledger) => ({ ...ledger, hooks }));
  }
}

/** Stops the hooks of an action that will not be finished, so that they never run beside those of the next. */
export async function abandonHooks(target: ApplyTarget, attempt: Attempt): Promise<void> {
  const { pre, post } = attempt.ledger.hooks ?? {};
  for (const round of [post, pre]) if (round && !round.done) await cleanUp(target, attempt, round, true);
}

/** Whether hooks could be created in the namespace. One that may not be read is taken to be there. */
export async function admitsHooks({ client }: ApplyTarget, name: string): Promise<boolean> {
  const path = pathOf(NAMESPACES, { name });
  const open = client.get(path).then((live) => live !== undefined && !live.metadata.deletionTimestamp);
  return (await open.catch(ignoring(403)).catch(rethrowAsFault({ kind: 'Namespace', name }))) ?? true;
}
