import { backoff } from '../api/duration.js';
import { OWNER_LABEL } from '../api/names.js';
import type { KubeObject, ObjectRef } from '../api/object.js';
import { contentOf } from '../apply/objects/difference.js';
import { healthFingerprint, isHealthyAlone } from '../health/fingerprint.js';
import type { Connection } from '../kube/connections.js';
import { hasCode } from '../kube/errors.js';
import { digestOf } from '../kube/json.js';
import { pathOf } from '../kube/paths.js';
import { loggedWatch, type Watch, type WatchSettings } from '../kube/watch/watch.js';

/** The managed objects of one kind, in one namespace or in all. */
export type Scope = Omit<ObjectRef, 'name'>;

export interface ObserverEvents {
  /** An object with this owner label has changed in content or readiness, or is gone. */
  changed(owner: string): void;
  /** Anything may have changed: the watch has begun, broken or come back. */
  unsure(): void;
  forbidden(): void;
}

/** One watch on a target, for every addon that has the same credentials there. */
export class Observer {
  readonly #prints = new Map<string, Print>();
  #watch?: Watch;
  #retry?: NodeJS.Timeout;
  #stopped = false;
  #broken = false;

  constructor(
    private readonly connection: Connection,
    private readonly scope: Scope,
    private readonly settings: WatchSettings,
    private readonly events: ObserverEvents,
  ) {
    void this.#start(1);
  }

  stop(): void {
    this.#stopped = true;
    this.#watch?.stop();
    clearTimeout(this.#retry);
  }

  async #start(attempt: number): Promise<void> {
    // The ledger can name a kind before its CRD is there, the cluster may be out of reach, and either may talk nonsense.
    const path = await this.connection.discovery
      .findAnyVersion(this.scope)
      .then((resource) => resource && pathOf(resource, this.scope))
      .catch(() => undefined);
    if (this.#stopped) return;
    if (!path) {
      this.#retry = setTimeout(() => void this.#start(attempt + 1), backoff(attempt, 250, 10_000));
      return;
    }
    this.#watch = loggedWatch(this.connection.client, this.settings, {
      path,
      labelSelector: OWNER_LABEL,
      onList: (items) => {
        this.#broken = false;
        this.#prints.clear();
        for (const item of items) this.#prints.set(item.metadata.uid ?? '', printOf(item));
        this.events.unsure();
      },
      onEvent: (type, object) => this.#see(type, object),
      onError: (error) => {
        if (hasCode(error, 403)) this.events.forbidden();
        else if (!this.#broken) this.events.unsure();
        this.#broken = true;
      },
    });
  }

  #see(type: 'ADDED' | 'MODIFIED' | 'DELETED', object: KubeObject): void {
    const { uid = '', labels } = object.metadata;
    const before = this.#prints.get(uid);
    const now = type === 'DELETED' ? undefined : printOf(object);
    if (now === undefined) this.#prints.delete(uid);
    else this.#prints.set(uid, now);
    // A new object is the addon's own doing, and is news only if it is ready already.
    const isNews =
      type === 'ADDED'
        ? isHealthyAlone(object)
        : !now || now.content !== before?.content || now.readiness !== before.readiness;
    if (isNews) this.events.changed(labels?.[OWNER_LABEL] ?? '');
  }
}

interface Print {
  content: string;
  readiness: string;
}

function printOf(object: KubeObject): Print {
  return {
    content: digestOf([contentOf(object), object.metadata.deletionTimestamp]),
    readiness: healthFingerprint(object),
  };
}
