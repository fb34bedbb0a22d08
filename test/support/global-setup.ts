import { ensurePrograms } from '../../src/sandbox/programs.js';

/** Installs the sandbox's programs before any test's timeout is running. */
export default async function setup(): Promise<void> {
  await ensurePrograms({ onProgress: (message) => console.error(message) });
}
