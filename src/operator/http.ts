import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Registry } from 'prom-client';
import type { Log } from '../api/log.js';
import type { HttpAddress } from './options.js';
import type { Readiness } from './readiness.js';

export interface Endpoints {
  readiness: Readiness;
  registry: Registry;
  log: Log;
}

interface Reply {
  code: number;
  body: string;
  type?: string;
}

/**
 * Serves the probes and the metrics until the process exits, so that the liveness probe passes while a worker drains.
 */
export async function serveHttp({ host, port }: HttpAddress, endpoints: Endpoints): Promise<void> {
  const server = createServer((request, response) => {
    void route(request, endpoints)
      .catch((error: unknown): Reply => {
        endpoints.log.error({ err: error }, 'Could not answer an HTTP request.');
        return { code: 500, body: 'See the log.\n' };
      })
      .then(({ code, body, type = 'text/plain; charset=utf-8' }) => {
        response.writeHead(code, { 'content-type': type, allow: 'GET, HEAD' }).end(body);
      });
  });
  await once(server.listen(port, host).unref(), 'listening').catch((cause: unknown) => {
    const { code = 'an error' } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot listen on ${host ?? ''}:${port} (${code}). Choose another --http-address.`, { cause });
  });
  endpoints.log.info({ host, port: (server.address() as AddressInfo).port }, 'Serving /healthz, /readyz and /metrics.');
}

async function route({ method, url = '' }: IncomingMessage, { readiness, registry }: Endpoints): Promise<Reply> {
  if (method !== 'GET' && method !== 'HEAD') return { code: 405, body: 'Use GET.\n' };
  switch (url.split('?')[0]) {
    case '/healthz':
      // Liveness shows only that the event loop runs, because a restart would not end an outage of Temporal or
      // Kubernetes.
      return { code: 200, body: 'ok\n' };
    case '/readyz': {
      const checks = readiness.results();
      const body = checks.map(({ name, ok }) => `${name}: ${ok ? 'ok' : 'not ready'}\n`).join('');
      return { code: checks.every(({ ok }) => ok) ? 200 : 503, body };
    }
    case '/metrics':
      return { code: 200, body: await registry.metrics(), type: registry.contentType };
    default:
      return { code: 404, body: 'The paths are /healthz, /readyz and /metrics.\n' };
  }
}
