import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { legacyHookDecode as decodeText } from '@exodus/bytes/encoding-lite.js';
import pLimit from 'p-limit';
import { invalid } from '../api/fault.js';
import type { ChartEntry } from './helm/repository-index.js';
import { LIMITS, MIB, tooMuchMemory, tooSlow } from './limits.js';
import type { Manifest, ManifestFile } from './manifests.js';
import { isGzip, runParseJob, type ParseJob } from './parse-job.js';
import type { ParserMessage } from './parser-thread.js';
import type { PlaceholderScope } from './placeholders.js';

/** A worker thread needs compiled code. This path is right whether this file runs from src/ or from dist/. */
const THREAD_SCRIPT = join(import.meta.dirname, '../../dist/render/parser-thread.js');
/** Input up to this size is parsed on the main thread, which takes less time than starting a worker. */
const MAX_MAIN_THREAD_BYTES = 64 * 1024;
const ANCHOR = /(?:^|[\s[{,:])&[^\s&]/;
/** At most two parser threads run in the whole process, since each may use `LIMITS.parserHeapBytes` of memory. */
const threadLimit = pLimit(2);

/**
 * Like `readManifests`, but for several files, which may be gzipped. It enforces `LIMITS`, and parses large input on a
 * worker thread so that the event loop stays free.
 */
export function parseManifests(name: string, files: ManifestFile[], scope?: PlaceholderScope): Promise<Manifest[]> {
  return parse({ as: 'manifests', name, files, scope }) as Promise<Manifest[]>;
}

/** Like `parseManifests`, for a file whose documents need not be Kubernetes objects. */
export async function parseDocuments(file: ManifestFile, scope?: PlaceholderScope): Promise<unknown[]> {
  const documents = await parse({ as: 'documents', name: file.name, files: [file], scope });
  return (documents as { value: unknown }[]).map(({ value }) => value);
}

/** Like `parseManifests`, for one chart's entries in a Helm repository's index. */
export function parseChartIndex(file: ManifestFile, chart: string): Promise<ChartEntry[]> {
  return parse({ as: { chart }, name: file.name, files: [file] }) as Promise<ChartEntry[]>;
}

async function parse(job: ParseJob): Promise<unknown[]> {
  const contents = job.files.map(({ content }) => content);
  const small = contents.reduce((sum, { length }) => sum + length, 0) <= MAX_MAIN_THREAD_BYTES;
  return small && !contents.some(mayExpand) ? [...runParseJob(job)] : threadLimit(parseInThread, job);
}

/** Whether a small file could turn out large, because it is compressed or has an anchor for aliases to copy. */
function mayExpand(content: string | Uint8Array): boolean {
  return isGzip(content) || ANCHOR.test(typeof content === 'string' ? content : decodeText(content));
}

async function parseInThread(job: ParseJob): Promise<unknown[]> {
  const resourceLimits = { maxOldGenerationSizeMb: LIMITS.parserHeapBytes / MIB };
  const thread = new Worker(THREAD_SCRIPT, { workerData: job, resourceLimits, execArgv: [] });
  const description = `Reading ${job.name}`;
  const items: unknown[] = [];
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve, reject) => {
      timer = setTimeout(() => reject(tooSlow(description)), LIMITS.renderMs);
      thread.on('message', (message: ParserMessage) => {
        if ('item' in message) items.push(message.item);
        else if ('problem' in message) reject(invalid(message.problem.reason, message.problem.message));
        else resolve(items);
      });
      thread.on('error', (error: NodeJS.ErrnoException) =>
        reject(error.code === 'ERR_WORKER_OUT_OF_MEMORY' ? tooMuchMemory(description, LIMITS.parserHeapBytes) : error),
      );
    });
  } finally {
    clearTimeout(timer);
    await thread.terminate();
  }
}
