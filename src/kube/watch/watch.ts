import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../../api/duration.js';
import type { Log } from '../../api/log.js';
import type { KubeObject } from '../../api/object.js';
import type { KubeClient } from '../client.js';
import { ApiError, hasCode } from '../errors.js';
import { parseJson } from '../json.js';

export interface WatchOptions<T> {
  path: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Asks for metadata alone, so that the content of Secrets never arrives. */
  metadataOnly?: boolean;
  /** The server is asked to end each watch after this long. One that it fails to end has stalled, and is replaced. */
  timeoutMs?: number;
  /** The whole collection: at the start, and again after any failure. Whatever it lacks has been deleted. */
  onList(items: T[], resourceVersion: string): void;
  onEvent(type: 'ADDED' | 'MODIFIED' | 'DELETED', object: T): void;
  /** The watch goes on by itself after a backoff. */
  onError?(error: unknown): void;
}

export interface Watch {
  stop(): void;
}

interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: KubeObject & { code?: number };
}

const DEFAULT_TIMEOUT_MS = 120_000;
const MAX_EVENT_LENGTH = 32 * 2 ** 20;

/** Lists, then watches, until it is stopped. It outlasts every error, a handler's too. */
export function watchCollection<T = KubeObject>(client: KubeClient, options: WatchOptions<T>): Watch {
  const stopper = new AbortController();
  void run(client.with({ signal: stopper.signal }), options, stopper.signal);
  return { stop: () => stopper.abort() };
}

async function run<T>(client: KubeClient, options: WatchOptions<T>, signal: AbortSignal): Promise<void> {
  const { path, labelSelector, fieldSelector } = options;
  const pause = (ms: number) => sleep(ms, undefined, { signal }).catch(() => undefined);
  const stopped = () => signal.aborted;
  let failures = 0;
  while (!stopped()) {
    const began = Date.now();
    try {
      const headers = accept(options, 'PartialObjectMetadataList');
      const list = await client.list<T>({ path, query: { labelSelector, fieldSelector }, headers });
      if (!stopped()) options.onList(list.items, list.resourceVersion);
      for (let version = list.resourceVersion; !stopped();) {
        const opened = Date.now();
        version = await follow(client, options, version);
        // A proxy that ends every watch at once must not cause a storm.
        if (Date.now() - opened < 500) await pause(500);
      }
    } catch (error) {
      if (stopped()) return;
      if (!hasCode(error, 410)) options.onError?.(error);
      failures = Date.now() - began > 30_000 ? 1 : failures + 1;
      await pause(backoff(failures, 200, 10_000) * (0.5 + Math.random() / 2));
    }
  }
}

/** Delivers events until the server ends the watch, and returns the version to go on from. */
async function follow<T>(client: KubeClient, options: WatchOptions<T>, from: string): Promise<string> {
  const { path, labelSelector, fieldSelector, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const timeoutSeconds = Math.ceil((timeoutMs * (0.75 + Math.random() / 4)) / 1000);
  const response = await client.stream({
    path,
    query: {
      labelSelector,
      fieldSelector,
      watch: true,
      allowWatchBookmarks: true,
      resourceVersion: from,
      timeoutSeconds,
    },
    headers: accept(options, 'PartialObjectMetadata'),
    timeoutMs: timeoutSeconds * 1250 + 2000,
  });
  let version = from;
  for await (const { type, object } of events(client, response)) {
    if (type === 'ERROR') throw new ApiError(object.code ?? 500, object);
    version = object.metadata.resourceVersion ?? version;
    if (type !== 'BOOKMARK') options.onEvent(type, object as T);
  }
  return version;
}

async function* events(client: KubeClient, response: IncomingMessage): AsyncGenerator<WatchEvent> {
  let unfinished = '';
  try {
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      const lines = chunk.split('\n');
      lines[0] = unfinished + (lines[0] ?? '');
      unfinished = lines.pop() ?? '';
      if (unfinished.length > MAX_EVENT_LENGTH) throw Object.assign(new Error('too large'), { code: 'EMSGSIZE' });
      for (const line of lines) if (line) yield parseJson(line) as WatchEvent;
    }
  } catch (error) {
    throw client.unreachable(error);
  }
}

function accept({ metadataOnly }: { metadataOnly?: boolean }, as: string): Record<string, string> {
  return metadataOnly ? { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` } : {};
}

export interface WatchSettings {
  log: Log;
  watchTimeoutMs?: number;
}

/** A watch that logs when it breaks and when it is back, but not each attempt in between. */
export function loggedWatch<T = KubeObject>(
  client: KubeClient,
  settings: WatchSettings,
  options: WatchOptions<T>,
): Watch {
  const fields = { cluster: client.name, path: options.path };
  let broken = false;
  return watchCollection<T>(client, {
    ...options,
    timeoutMs: settings.watchTimeoutMs,
    onList(items, resourceVersion) {
      if (broken) settings.log.info(fields, 'A watch is back.');
      broken = false;
      options.onList(items, resourceVersion);
    },
    onError(error) {
      if (!broken) settings.log.warn({ ...fields, cause: String(error) }, 'A watch broke, and will be retried.');
      broken = true;
      options.onError?.(error);
    },
  });
}

/** Handlers for a watch that say when a key is set or gone, whether by event or by list. */
export function byKey<T extends KubeObject>(
  keyOf: (object: T) => string | undefined,
  handlers: { set(key: string, object: T): void; delete(key: string): void },
): Pick<WatchOptions<T>, 'onList' | 'onEvent'> {
  const present = new Set<string>();
  const onEvent: WatchOptions<T>['onEvent'] = (type, object) => {
    const key = keyOf(object);
    if (key === undefined) return;
    if (type === 'DELETED') {
      present.delete(key);
      handlers.delete(key);
    } else {
      present.add(key);
      handlers.set(key, object);
    }
  };
  return {
    onEvent,
    onList(items) {
      const listed = new Set(items.map(keyOf));
      for (const key of present) {
        if (listed.has(key)) continue;
        present.delete(key);
        handlers.delete(key);
      }
      for (const item of items) onEvent('MODIFIED', item);
    },
  };
}
