import { execFile } from 'node:child_process';
import { findExecutable } from '../../src/sandbox/executable.js';

/** The full path of a program that not every machine has. */
export const onPath = (name) => findExecutable(name, process.env.PATH);

/** Runs a program to its end, whatever its exit code. */
export function run(program, args, { input = '', ...options } = {}) {
  return new Promise((resolve) => {
    const child = execFile(program, args, { maxBuffer: 2 ** 28, ...options }, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
    child.stdin.on('error', () => undefined).end(input);
  });
}

/** Its standard output. Throws if it fails. */
export async function output(program, args, options) {
  const { code, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}: ${stderr}`);
  return stdout;
}
