import { LRUCache } from 'lru-cache';
import type { Connection } from '../kube/connections.js';
import type { WatchSettings } from '../kube/watch/watch.js';
import { Observer, type Scope } from './observer.js';

/** What one addon has on its target. */
export interface Interest {
  connection: Connection;
  owner: string;
  scopes: Scope[];
}

interface Shared {
  observer: Observer;
  ids: Set<string>;
}

/** Runs the observers that the addons need, and no others. */
export class Observers {
  readonly #shared = new Map<string, Shared>();
  readonly #interests = new Map<string, Interest & { keys: string[] }>();
  /** By connection and owner label. It is set before an addon has any objects, so their first events are not lost. */
  readonly #ids = new Map<string, string>();
  /** Identities that may not watch across namespaces. */
  readonly #confined = new LRUCache<string, true>({ max: 10_000 });

  constructor(
    private readonly settings: WatchSettings,
    private readonly listener: Record<'changed' | 'unsure', (id: string) => void>,
  ) {}

  set(id: string, interest: Interest | undefined): void {
    const before = this.#interests.get(id);
    if (before) this.#ids.delete(`${before.connection.key}/${before.owner}`);
    const keys = interest?.scopes.map((scope) => this.#join(id, interest.connection, scope)) ?? [];
    if (interest) {
      this.#interests.set(id, { ...interest, keys });
      this.#ids.set(`${interest.connection.key}/${interest.owner}`, id);
    } else {
      this.#interests.delete(id);
    }
    for (const key of before?.keys ?? []) if (!keys.includes(key)) this.#leave(id, key);
  }

  stop(): void {
    for (const { observer } of this.#shared.values()) observer.stop();
  }

  #join(id: string, connection: Connection, wanted: Scope): string {
    const scope = this.#confined.has(connection.key) ? wanted : { ...wanted, namespace: undefined };
    const key = [connection.key, scope.apiVersion, scope.kind, scope.namespace].join('/');
    const shared = this.#shared.get(key) ?? this.#observe(connection, scope);
    this.#shared.set(key, shared);
    shared.ids.add(id);
    return key;
  }

  #leave(id: string, key: string): void {
    const shared = this.#shared.get(key);
    shared?.ids.delete(id);
    if (shared?.ids.size !== 0) return;
    shared.observer.stop();
    this.#shared.delete(key);
  }

  #observe(connection: Connection, scope: Scope): Shared {
    const ids = new Set<string>();
    const observer = new Observer(connection, scope, this.settings, {
      changed: (owner) => {
        const id = this.#ids.get(`${connection.key}/${owner}`);
        if (id !== undefined) this.listener.changed(id);
      },
      unsure: () => ids.forEach((id) => this.listener.unsure(id)),
      forbidden: () => {
        if (this.#confined.has(connection.key)) return;
        this.#confined.set(connection.key, true);
        for (const [id, interest] of this.#interests)
          if (interest.connection.key === connection.key) this.set(id, interest);
      },
    });
    return { observer, ids };
  }
}
