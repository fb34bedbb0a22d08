// The entry point of a parser's thread. Each object is a message of its own, so none keeps the receiver busy for long.
import { parentPort, workerData } from 'node:worker_threads';
import { Fault, type Problem } from '../api/fault.js';
import { runParseJob, type ParseJob } from './parse-job.js';

export type ParserMessage = { item: unknown } | { problem: Problem } | { done: true };

const post = (message: ParserMessage) => parentPort?.postMessage(message);

try {
  for (const item of runParseJob(workerData as ParseJob)) post({ item });
  post({ done: true });
} catch (error) {
  if (!(error instanceof Fault)) throw error;
  post({ problem: { reason: error.reason, message: error.message } });
}
