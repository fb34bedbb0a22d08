import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { invalid } from '../api/fault.js';
import { Slots } from '../api/slots.js';
import type { ChartEntry } from './helm/repository-index.js';
import { inJob } from './job.js';
import { LIMITS, MIB, tooMuchMemory, tooSlow } from './limits.js';
import { memoryUse, POLL_INTERVAL_MS, shortOfMemory, threadToStop } from './memory.js';
import type { Manifest, ManifestFile } from './manifests.js';
import { isGzip, runParseRequest, type ParseBudget, type ParseRequest } from './parse-request.js';
import type { ParserMessage } from './parser-thread.js';
import type { PlaceholderScope } from './placeholders.js';
import { textOf } from './yaml/sections.js';

/** A worker thread needs compiled code. This path is right whether this file runs from src/ or from dist/. */
const THREAD_SCRIPT = join(import.meta.dirname, '../../dist/render/parser-thread.js');
/** Input up to this size is parsed on the main thread, which takes less time than starting a worker. */
const MAX_MAIN_THREAD_BYTES = 64 * 1024;
const MAX_SMALL_THREAD_BYTES = 512 * 1024;
const ANCHOR = /(?:^|[\s[{,:])&[^\s&]/;
/** Only two threads parse large input at a time, since each may use `LIMITS.parserHeapBytes` of memory. */
const threads = { small: new Slots(3), large: new Slots(2) };
const running = new Set<Worker>();

/**
 * Like `readManifests`, but for several files, which may be gzipped. It enforces `LIMITS`, and parses large input on a
 * worker thread so that the event loop stays free.
 */
export function parseManifests(name: string, files: ManifestFile[], scope?: PlaceholderScope): Promise<Manifest[]> {
  return parse({ as: 'manifests', name, files, scope }) as Promise<Manifest[]>;
}

/** Like `parseManifests`, for a file whose documents need not be Kubernetes objects. */
export function parseDocuments(file: ManifestFile, scope?: PlaceholderScope): Promise<unknown[]> {
  return parse({ as: 'documents', name: file.name, files: [file], scope });
}

/** Like `parseManifests`, for one chart's entries in a Helm repository's index. */
export function parseChartIndex(file: ManifestFile, chart: string): Promise<ChartEntry[]> {
  return parse({ as: { chart }, name: file.name, files: [file] }) as Promise<ChartEntry[]>;
}

function parse(request: ParseRequest): Promise<unknown[]> {
  const contents = request.files.map(({ content }) => content);
  const bytes = contents.reduce((sum, { length }) => sum + length, 0);
  return inJob(async (job) => {
    // A job parses its documents one file at a time, so they share a budget. Manifests come all at once.
    const budget = request.as === 'documents' ? job.documents : { bytes: 0, expansion: 0 };
    if (bytes <= MAX_MAIN_THREAD_BYTES && !contents.some(mayExpand)) {
      // Many small files in a row would otherwise hold the event loop as one large file does.
      await setImmediate();
      return job.timed(() => [...runParseRequest(request, budget)]);
    }
    const slots = bytes > MAX_SMALL_THREAD_BYTES || contents.some(isGzip) ? threads.large : threads.small;
    return slots.run(job.namespace, () => job.timed(() => parseInThread(request, budget)));
  });
}

/** Whether a small file could turn out large, because it is compressed or has an anchor for aliases to copy. */
function mayExpand(content: string | Uint8Array): boolean {
  return isGzip(content) || ANCHOR.test(textOf(content));
}

async function parseInThread(request: ParseRequest, budget: ParseBudget): Promise<unknown[]> {
  const resourceLimits = { maxOldGenerationSizeMb: LIMITS.parserHeapBytes / MIB };
  const thread = new Worker(THREAD_SCRIPT, { workerData: { request, budget }, resourceLimits, execArgv: [] });
  const description = `Reading ${request.name}`;
  const items: unknown[] = [];
  let timer: NodeJS.Timeout | undefined;
  let poller: NodeJS.Timeout | undefined;
  running.add(thread);
  try {
    return await new Promise((resolve, reject) => {
      timer = setTimeout(() => reject(tooSlow(description)), LIMITS.renderMs);
      poller = setInterval(() => {
        if (threadToStop([...running], memoryUse()) === thread) reject(shortOfMemory(description));
      }, POLL_INTERVAL_MS);
      thread.on('message', (message: ParserMessage) => {
        if ('item' in message) items.push(message.item);
        else if ('problem' in message) reject(invalid(message.problem.reason, message.problem.message));
        else {
          Object.assign(budget, message.used);
          resolve(items);
        }
      });
      thread.on('error', (error: NodeJS.ErrnoException) =>
        reject(error.code === 'ERR_WORKER_OUT_OF_MEMORY' ? tooMuchMemory(description, LIMITS.parserHeapBytes) : error),
      );
    });
  } finally {
    clearTimeout(timer);
    clearInterval(poller);
    await thread.terminate();
    running.delete(thread);
  }
}
