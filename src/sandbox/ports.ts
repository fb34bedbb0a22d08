import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the ephemeral ranges of Linux and macOS, so no outgoing connection takes a port while its server is down.
const FIRST_PORT = 12_000;
const END_PORT = 32_000;

export class PortInUseError extends Error {
  override readonly name = 'PortInUseError';
}

/** A loopback port that is free now. Another process may still take it first: see `retryLostPort`. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(FIRST_PORT, END_PORT);
    if (await isFree(port)) return port;
  }
  throw new Error(`Found no free port between ${FIRST_PORT} and ${END_PORT} on ${LOOPBACK}`);
}

/** The port asked for, provided that it is free, or else any free one. */
export async function choosePort(name: string, wanted: number | undefined): Promise<number> {
  if (wanted === undefined) return freePort();
  if (!Number.isInteger(wanted) || wanted < 1 || wanted > 65_535) {
    throw new TypeError(`${name}: port must be a whole number from 1 to 65535, not ${wanted}`);
  }
  if (!(await isFree(wanted)))
    throw new PortInUseError(`${name} cannot start: ${LOOPBACK}:${wanted} is already in use`);
  return wanted;
}

/** Calls `start`, and retries if another process took one of its ports before its server could listen. */
export async function retryLostPort<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (!(error instanceof PortInUseError) || attempt === 4) throw error;
    }
  }
}

export function isFree(port: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(false) : reject(error),
    );
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}
