import { fullNameOf, keyOf, REQUEST_ANNOTATION, splitKey } from '../api/names.js';
import { isRecord, type KubeObject } from '../api/object.js';
import { dependenciesOf } from '../kinds/dependencies.js';
import type { AddonResource, Kind } from '../kinds/kind.js';
import { resolveReferences } from '../kinds/references.js';
import type { KubeClient } from '../kube/client.js';
import type { Connection } from '../kube/connections.js';
import { digestOf } from '../kube/json.js';
import { ownerOf } from '../kube/naming.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import type { DataObject } from '../kube/reader.js';
import { byKey, loggedWatch, type Watch, type WatchSettings } from '../kube/watch/watch.js';
import { WorkQueue } from '../kube/watch/work-queue.js';
import type { Ledger } from '../records/ledger.js';
import { addonOfLedger, decodeLedger, LEDGER_SELECTOR } from '../records/secrets.js';
import type { Extensions } from '../render/extensions.js';
import type { Scope } from './observer.js';
import { Observers } from './observers.js';
import { References } from './references.js';

export interface AddonWatcherOptions extends WatchSettings {
  management: KubeClient;
  /** The operator's. */
  namespace: string;
  kinds: Kind[];
  extensions: Extensions;
  wake(id: string): void;
  /** In place of `wake`, when nothing is known to have changed. */
  recheck(id: string): void;
}

interface Tracked {
  kind: Kind;
  addon: AddonResource;
  print: string;
  target?: Connection;
}

/** Calls `wake` with an addon's full name whenever its resource, or anything that it refers to or manages, changes. */
export class AddonWatcher {
  readonly #tracked = new Map<string, Tracked>();
  /** From the ledgers: what each addon has on its target. */
  readonly #scopes = new Map<string, Scope[]>();
  /** Those whose next survey only makes sure. */
  readonly #routine = new Set<string>();
  readonly #references: References;
  readonly #observers: Observers;
  readonly #surveys: WorkQueue;
  readonly #watches: Watch[];

  constructor(private readonly options: AddonWatcherOptions) {
    this.#surveys = new WorkQueue({
      concurrency: 16,
      debounceMs: 0,
      work: (id) => this.#survey(id),
      onError: (addon, error, failures) => {
        if (failures === 1)
          options.log.warn({ addon, cause: String(error) }, 'Could not read what an addon refers to.');
      },
    });
    this.#references = new References(options.management, options, (id) => this.#askForSurvey(id));
    this.#observers = new Observers(options, {
      changed: (id) => options.wake(id),
      unsure: (id) => options.recheck(id),
    });
    this.#watches = [...options.kinds.map((kind) => this.#watchResources(kind)), this.#watchLedgers()];
  }

  /** Every addon that has a resource or a ledger. */
  ids(): string[] {
    return [...new Set([...this.#tracked.keys(), ...this.#scopes.keys()])];
  }

  hasRequest(id: string): boolean {
    return REQUEST_ANNOTATION in (this.#tracked.get(id)?.addon.object.metadata.annotations ?? {});
  }

  stop(): void {
    for (const part of [...this.#watches, this.#surveys, this.#references, this.#observers]) part.stop();
  }

  #watchResources(kind: Kind): Watch {
    const idOf = ({ metadata }: KubeObject) => fullNameOf({ kind: kind.name, key: keyOf(metadata) });
    return loggedWatch(kind.client, this.options, {
      path: pathOf(kind.resource),
      ...byKey(idOf, {
        set: (id, object) => this.#set(id, kind, object),
        delete: (id) => this.#replace(id, undefined),
      }),
    });
  }

  #set(id: string, kind: Kind, { status, metadata: { managedFields, ...metadata }, ...rest }: KubeObject): void {
    // Status and finalizers are the workflow's own writes.
    const print = digestOf([metadata.uid, metadata.deletionTimestamp, metadata.annotations, rest.spec]);
    const before = this.#tracked.get(id);
    if (before?.print === print) return;
    this.#replace(id, { kind, addon: kind.interpret({ ...rest, metadata }), print, target: before?.target });
    const isServed =
      isRecord(status) && status.phase === 'Running' && status.observedGeneration === metadata.generation;
    if (!before && isServed && !metadata.deletionTimestamp && !this.hasRequest(id)) this.#routine.add(id);
  }

  #askForSurvey(id: string): void {
    this.#routine.delete(id);
    this.#surveys.add(id);
  }

  #replace(id: string, tracked: Tracked | undefined): void {
    const before = this.#tracked.get(id)?.addon;
    if (tracked) this.#tracked.set(id, tracked);
    else this.#tracked.delete(id);
    this.#askForSurvey(id);
    // A dependency that is being deleted may have been waiting for this.
    for (const name of dependenciesOf(before?.object)) {
      const dependency = fullNameOf({ kind: 'addon', key: keyOf({ namespace: before?.namespace, name }) });
      if (this.#tracked.get(dependency)?.addon.object.metadata.deletionTimestamp) this.options.wake(dependency);
    }
  }

  /** The wake-up comes last, so that whatever the workflow then reads is already being watched. */
  async #survey(id: string): Promise<void> {
    const tracked = this.#tracked.get(id);
    if (tracked) {
      const means = { reader: this.#references.readerFor(id), extensions: this.options.extensions };
      tracked.target = (await resolveReferences(tracked.kind, tracked.addon, means)).target;
    } else {
      this.#references.forget(id);
    }
    this.#observe(id);
    if (this.#routine.delete(id)) this.options.recheck(id);
    else this.options.wake(id);
  }

  #observe(id: string): void {
    const { target: connection, addon } = this.#tracked.get(id) ?? {};
    const scopes = this.#scopes.get(id) ?? [];
    this.#observers.set(id, connection && addon && { connection, owner: ownerOf(addon.ref), scopes });
  }

  #watchLedgers(): Watch {
    // Anyone can annotate a Secret, so it speaks only for a resource whose records belong in its namespace.
    const idOf = (secret: DataObject) => {
      const ref = addonOfLedger(secret);
      const kind = this.options.kinds.find(({ name }) => name === ref?.kind);
      if (!ref || !kind) return undefined;
      const { namespace } = splitKey(ref.key);
      return (namespace ?? this.options.namespace) === secret.metadata.namespace &&
        kind.resource.namespaced === Boolean(namespace)
        ? fullNameOf(ref)
        : undefined;
    };
    return loggedWatch(this.options.management, this.options, {
      path: pathOf(SECRETS),
      labelSelector: LEDGER_SELECTOR,
      ...byKey(idOf, {
        set: (id, secret) => {
          // If its resource went while nobody was looking, the workflow has still to delete the records.
          if (!this.#tracked.has(id) && !this.#scopes.has(id)) this.options.recheck(id);
          this.#scopes.set(id, scopesOf(ledgerIn(secret)));
          this.#observe(id);
        },
        delete: (id) => {
          this.#scopes.delete(id);
          this.#observe(id);
          if (this.#tracked.has(id)) this.options.wake(id);
        },
      }),
    });
  }
}

/** The workflow reports a ledger that cannot be read. */
function ledgerIn(secret: DataObject): Ledger | undefined {
  try {
    return decodeLedger(secret);
  } catch {
    return undefined;
  }
}

function scopesOf(ledger: Ledger | undefined): Scope[] {
  const scopes = (ledger?.entries ?? [])
    .filter(({ kept }) => !kept)
    .map(
      ({ apiVersion, kind, namespace }) =>
        [`${apiVersion}/${kind}/${namespace ?? ''}`, { apiVersion, kind, namespace }] as const,
    );
  return [...new Map(scopes).values()];
}
