import { setTimeout as sleep } from 'node:timers/promises';
import { vi } from 'vitest';

/** Repeats a check until it stops throwing. The limit is generous: it ends a failing test, and measures nothing. */
export function eventually(check, timeout = 90_000) {
  return vi.waitFor(check, { timeout, interval: 300 });
}

/** Repeats a check that must pass every time. */
export async function throughout(ms, check) {
  for (const end = Date.now() + ms; Date.now() < end; await sleep(300)) await check();
}

/** Queries a workflow until it answers. It refuses while it has events that no workflow task has handled. */
export function query(workflow, name = 'status') {
  return eventually(() => workflow.query(name));
}
