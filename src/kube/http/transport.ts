import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import type { LookupFunction } from 'node:net';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { stringifyJson } from '../json.js';

export interface Credentials {
  /** An https URL, perhaps with a path prefix. */
  server: string;
  ca?: string;
  cert?: string;
  key?: string;
  servername?: string;
  rejectUnauthorized?: boolean;
  headers?: Record<string, string>;
  /** Replaces the pool, for a kubeconfig that names a proxy. */
  agent?: Agent;
}

export interface Request {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** For the whole exchange, body included. */
  timeoutMs?: number;
}

/** For the connection, the handshake and sending the request. */
const CONNECT_TIMEOUT_MS = 15_000;

/** Kept-alive connections. Node pools them by address and TLS material, so rotated credentials get their own. */
export function createPool(lookup?: LookupFunction): Agent {
  return new Agent({ keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 32, timeout: 60_000, lookup });
}

/** Sends raw JSON and resolves once the headers are in. It follows no redirect. */
export function send(pool: Agent, credentials: Credentials, what: Request): Promise<IncomingMessage> {
  const { server, headers, agent = pool, ...tls } = credentials;
  const url = new URL(server.replace(/\/+$/, '') + what.path);
  for (const [name, value] of Object.entries(what.query ?? {})) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }
  const body = what.body === undefined ? undefined : Buffer.from(stringifyJson(what.body));
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const outgoing = request(url, {
      ...tls,
      // As for kubectl, the given authority need not be a root.
      allowPartialTrustChain: true,
      agent,
      method: what.method ?? 'GET',
      signal: what.signal,
      headers: {
        accept: 'application/json',
        'user-agent': 'fitout',
        ...(body && { 'content-type': what.contentType ?? 'application/json', 'content-length': body.length }),
        ...headers,
        ...what.headers,
      },
    });
    const expire = () =>
      (response ?? outgoing).destroy(Object.assign(new Error('no answer in time'), { code: 'ETIMEDOUT' }));
    const timer = setTimeout(expire, what.timeoutMs);
    // A watch may rightly take minutes, but not to connect.
    const connecting = setTimeout(expire, CONNECT_TIMEOUT_MS);
    outgoing.on('finish', () => clearTimeout(connecting));
    outgoing.on('close', () => [timer, connecting].forEach(clearTimeout));
    // An answer that switches protocols gives neither a response nor an error.
    outgoing.on('close', () => reject(Object.assign(new Error('closed'), { code: 'EPROTO' })));
    outgoing.on('error', reject);
    outgoing.on('response', (incoming) => resolve((response = incoming)));
    outgoing.end(body);
  });
}

const MAX_BODY_BYTES = 128 * 2 ** 20;

export async function readBody(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  // An error in either stream ends the loop below, so the callback has nothing to do.
  const body =
    response.headers['content-encoding'] === 'gzip' ? pipeline(response, createGunzip(), () => undefined) : response;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) throw Object.assign(new Error('the answer is too large'), { code: 'EMSGSIZE' });
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
