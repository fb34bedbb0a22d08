import { setTimeout as sleep } from 'node:timers/promises';
import { ADDONS } from '../../api/addon.js';
import { ADDON_SETS } from '../../api/addon-set.js';
import type { KubeObject } from '../../api/object.js';
import type { KubeClient } from '../../kube/client.js';
import { pathOf } from '../../kube/paths.js';
import { watchCollection, type Watch } from '../../kube/watch/watch.js';
import { mood, plain } from '../view/terminal.js';

type Status = Partial<Record<'phase' | 'reason' | 'message' | 'version' | 'wave', string>>;
type Shown = KubeObject & { status?: Status };

const PATIENCE_MS = 180_000;

/** Prints a line whenever an Addon or a set moves on. */
export class Board {
  readonly #statuses = new Map<string, Status>();
  readonly #watches: Watch[];

  constructor(client: KubeClient) {
    this.#watches = [ADDONS, ADDON_SETS].map((resource) =>
      watchCollection<Shown>(client, {
        path: pathOf(resource),
        onList: (objects) => objects.forEach((object) => this.#show(object)),
        onEvent: (type, object) => {
          if (type !== 'DELETED') this.#show(object);
          else if (this.#statuses.delete(object.metadata.name)) print(object.metadata.name, 'Removed', '');
        },
      }),
    );
  }

  async until(goal: string, holds: (statuses: ReadonlyMap<string, Status>) => boolean): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    while (!holds(this.#statuses)) {
      if (Date.now() > deadline) throw new Error(`Gave up waiting for ${goal}.`);
      await sleep(50);
    }
  }

  stop(): void {
    for (const watch of this.#watches) watch.stop();
  }

  #show({ metadata: { name }, status = {} }: Shown): void {
    const before = this.#statuses.get(name);
    this.#statuses.set(name, status);
    const same = (['phase', 'reason', 'version', 'wave'] as const).every((field) => before?.[field] === status[field]);
    if (status.phase && !same) print(name, status.phase, status.message ?? '');
  }
}

function print(name: string, phase: string, message: string): void {
  const time = new Date().toTimeString().slice(0, 8);
  console.log(
    `${time}  ${name.padEnd(14)} ${mood(phase)}${' '.repeat(Math.max(15 - phase.length, 1))}${plain(message)}`.trimEnd(),
  );
}
