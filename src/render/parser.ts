import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import { invalid } from '../api/fault.js';
import { LIMITS, MIB, tooHungry, tooSlow } from './limits.js';
import type { Manifest, ManifestFile } from './manifests.js';
import { isGzip, runParseJob, type ParseJob } from './parse-job.js';
import type { ParserMessage } from './parser-thread.js';
import type { Scope } from './placeholders.js';

/** A thread needs built code. The path holds whether this file runs from src/ or from dist/. */
const THREAD = join(import.meta.dirname, '../../dist/render/parser-thread.js');
/** Reading this much takes less time than starting a thread. */
const SMALL_BYTES = 64 * 1024;
/** Aliases can make a small file large. */
const ANCHOR = /(?:^|[\s[{,:])&[^\s&]/;
/** The machine's memory is shared by the whole process, and so is this bound on it. */
const threads = pLimit(2);

/** `readManifests` for several files, within the limits, and leaving the event loop free. */
export function parseManifests(name: string, files: ManifestFile[], scope?: Scope): Promise<Manifest[]> {
  return parse({ as: 'manifests', name, files, scope }) as Promise<Manifest[]>;
}

/** The same for `readDocuments`. */
export async function parseDocuments(file: ManifestFile, scope?: Scope): Promise<unknown[]> {
  const documents = await parse({ as: 'documents', name: file.name, files: [file], scope });
  return (documents as { value: unknown }[]).map(({ value }) => value);
}

async function parse(job: ParseJob): Promise<unknown[]> {
  const contents = job.files.map(({ content }) => content);
  const quick =
    contents.reduce((sum, { length }) => sum + length, 0) <= SMALL_BYTES &&
    !contents.some((content) => isGzip(content) || ANCHOR.test(Buffer.from(content).toString().replaceAll('\0', '')));
  return quick ? [...runParseJob(job)] : threads(inThread, job);
}

async function inThread(job: ParseJob): Promise<unknown[]> {
  const resourceLimits = { maxOldGenerationSizeMb: LIMITS.parserHeapBytes / MIB };
  const thread = new Worker(THREAD, { workerData: job, resourceLimits, execArgv: [] });
  const what = `Reading ${job.name}`;
  const items: unknown[] = [];
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve, reject) => {
      timer = setTimeout(() => reject(tooSlow(what)), LIMITS.renderMs);
      thread.on('message', (message: ParserMessage) => {
        if ('item' in message) items.push(message.item);
        else if ('problem' in message) reject(invalid(message.problem.reason, message.problem.message));
        else resolve(items);
      });
      thread.on('error', (error: NodeJS.ErrnoException) =>
        reject(error.code === 'ERR_WORKER_OUT_OF_MEMORY' ? tooHungry(what, LIMITS.parserHeapBytes) : error),
      );
    });
  } finally {
    clearTimeout(timer);
    await thread.terminate();
  }
}
