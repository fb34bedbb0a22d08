import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../../api/duration.js';
import type { Log } from '../../api/log.js';
import { describe, refOf, type KubeObject } from '../../api/object.js';
import type { KubeClient } from '../client.js';
import { ApiError, hasCode } from '../errors.js';
import { errorWithCode } from '../http/dispatcher.js';
import { parseJson } from '../json.js';

export interface WatchOptions<T> {
  path: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Asks for metadata alone, so that the content of Secrets never arrives. */
  metadataOnly?: boolean;
  /** The server is asked to end each watch after this long. One that it fails to end has stalled, and is replaced. */
  timeoutMs?: number;
  /**
   * Called with the whole collection, at the start and after any failure. An object that is missing has been deleted.
   */
  onList(items: T[], resourceVersion: string): void;
  onEvent(type: 'ADDED' | 'MODIFIED' | 'DELETED', object: T): void;
  /** Called when a list or a watch fails. The watch restarts by itself after a backoff. */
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
/**
 * The pause after a watch that lasted less than this. Without it, a proxy that closes every watch would cause a busy
 * loop.
 */
const MIN_WATCH_MS = 500;
/** A list and watch that ran for this long before it failed starts the backoff from the beginning. */
const BACKOFF_RESET_MS = 30_000;

/** Lists a collection and then watches it until `stop` is called. After any error, even a handler's, it lists again. */
export function watchCollection<T = KubeObject>(client: KubeClient, options: WatchOptions<T>): Watch {
  const controller = new AbortController();
  void listAndWatch(client.with({ signal: controller.signal }), options, controller.signal);
  return { stop: () => controller.abort() };
}

async function listAndWatch<T>(client: KubeClient, options: WatchOptions<T>, signal: AbortSignal): Promise<void> {
  const { path, labelSelector, fieldSelector } = options;
  const pause = (ms: number) => sleep(ms, undefined, { signal }).catch(() => undefined);
  const stopped = () => signal.aborted;
  let failures = 0;
  while (!stopped()) {
    const listedAt = Date.now();
    try {
      const headers = acceptHeader(options, 'PartialObjectMetadataList');
      const list = await client.list<T>({ path, query: { labelSelector, fieldSelector }, headers });
      if (!stopped()) options.onList(list.items, list.resourceVersion);
      for (let version = list.resourceVersion; !stopped();) {
        const openedAt = Date.now();
        version = await watchOnce(client, options, version);
        if (Date.now() - openedAt < MIN_WATCH_MS) await pause(MIN_WATCH_MS);
      }
    } catch (error) {
      if (stopped()) return;
      // 410 Gone means that the resourceVersion has expired, which is routine and needs only a new list.
      if (!hasCode(error, 410)) options.onError?.(error);
      failures = Date.now() - listedAt > BACKOFF_RESET_MS ? 1 : failures + 1;
      await pause(backoff(failures, 200, 10_000) * (0.5 + Math.random() / 2));
    }
  }
}

/** Runs one watch request until the server ends it, and returns the resourceVersion to resume from. */
async function watchOnce<T>(client: KubeClient, options: WatchOptions<T>, from: string): Promise<string> {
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
    headers: acceptHeader(options, 'PartialObjectMetadata'),
    timeoutMs: timeoutSeconds * 1250 + 2000,
  });
  let version = from;
  for await (const { type, object } of readEvents(client, response)) {
    if (type === 'ERROR') throw new ApiError(object.code ?? 500, object);
    version = object.metadata.resourceVersion ?? version;
    if (type !== 'BOOKMARK') options.onEvent(type, object as T);
  }
  return version;
}

/**
 * Parses a watch response, which has one event on each line. It does not use split2, which rescans an unfinished line
 * for every chunk: that takes 31 ms for an event of 1.2 MB and 1.5 s for one of 8 MB, against 5 ms and 26 ms here.
 */
async function* readEvents(client: KubeClient, response: Readable): AsyncGenerator<WatchEvent> {
  // `setEncoding` on an undici body corrupts a character that spans two chunks:
  // https://github.com/nodejs/undici/pull/5003
  const decoder = new StringDecoder();
  let unfinished = '';
  try {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      const lines = decoder.write(chunk).split('\n');
      lines[0] = unfinished + (lines[0] ?? '');
      unfinished = lines.pop() ?? '';
      if (unfinished.length > MAX_EVENT_LENGTH) throw errorWithCode('EMSGSIZE');
      for (const line of lines) if (line) yield parseJson(line) as WatchEvent;
    }
  } catch (error) {
    throw client.unreachable(error);
  }
}

function acceptHeader({ metadataOnly }: { metadataOnly?: boolean }, as: string): Record<string, string> {
  return metadataOnly ? { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` } : {};
}

export interface WatchSettings {
  log: Log;
  watchTimeoutMs?: number;
}

/** Like `watchCollection`, but logs the first failure and the recovery. The retries in between are not logged. */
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

/**
 * Adapts `set` and `delete` handlers to a watch. A list calls `set` for every object, and `delete` for every key that
 * has disappeared, so the handlers need not tell lists from events. Objects for which `keyOf` gives no key are skipped.
 * So is one that makes a handler throw, since the watch would meet it again in every list, and never reach the others.
 */
export function keyedHandlers<T extends KubeObject>(
  { log }: WatchSettings,
  keyOf: (object: T) => string | undefined,
  handlers: { set(key: string, object: T): void; delete(key: string): void },
): Pick<WatchOptions<T>, 'onList' | 'onEvent'> {
  const present = new Set<string>();
  const dispatch: WatchOptions<T>['onEvent'] = (type, object) => {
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
  const onEvent: typeof dispatch = (type, object) => {
    try {
      dispatch(type, object);
    } catch (error) {
      log.error({ object: describe(refOf(object)), err: error }, 'A watch could not handle an object, and skipped it.');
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
