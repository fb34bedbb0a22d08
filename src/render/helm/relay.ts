import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Fault } from '../../api/fault.js';
import { isRecord } from '../../api/object.js';
import { secretsIn } from '../../api/source.js';
import type { KubeClient } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import { faultFromApiError } from '../../kube/faults.js';
import { stringifyJson } from '../../kube/json.js';
import { AGGREGATED, aggregatedDocument, discoveryDocument, type Capabilities } from './capabilities.js';

/**
 * The paths that a chart's `lookup` may read: an object or a collection. Subresources such as `proxy` and `log` do not
 * match.
 */
const LOOKUP_PATH =
  /^\/(?:api|apis\/[\w-][\w.-]*)\/\w+(?:\/namespaces\/[\w-]+)?\/[a-z0-9-]+(?:\/(?!\.\.?$)(?:[\w.:@~+=,-]|%(?!2e|2f|5c))+)?$/i;
const NOT_FOUND = { kind: 'Status', apiVersion: 'v1', status: 'Failure', reason: 'NotFound', code: 404 };

/**
 * A loopback HTTP server that Helm is given in place of the API server. It serves discovery itself, and forwards the
 * reads of a chart's `lookup` calls through the addon's client. So Helm holds no credentials and cannot write, and its
 * reads have the same identity and address checks as the addon's other requests.
 */
export class Relay {
  /** Set if a lookup failed. Helm is told 404 and carries on, so the caller must check this and discard the render. */
  failure?: Error;
  /** The values of the Secrets that the chart looked up, to be redacted from messages. */
  readonly secrets: string[] = [];
  /**
   * A random path prefix that keeps other local processes out. A token cannot, since Helm sends none over plain HTTP.
   */
  readonly #prefix = `/${randomUUID()}`;
  readonly #server = createServer(({ method, url = '', headers }, response) => {
    const isAllowed = method === 'GET' && url.startsWith(`${this.#prefix}/`);
    const path = url.slice(this.#prefix.length).replace(/\?.*/, '');
    const aggregated =
      isAllowed && headers.accept?.includes(AGGREGATED) ? aggregatedDocument(this.capabilities, path) : undefined;
    void Promise.resolve(aggregated ?? (isAllowed ? this.#read(path) : undefined)).then((body) => {
      response.writeHead(body ? 200 : 404, { 'content-type': aggregated ? AGGREGATED : 'application/json' });
      response.end(stringifyJson(body ?? NOT_FOUND));
    });
  });

  /** Without a client, every lookup finds nothing. */
  constructor(
    private readonly capabilities: Capabilities,
    private readonly client?: KubeClient,
  ) {}

  /** Starts listening, and returns a kubeconfig that points Helm at this server. */
  async start(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    const { port } = this.#server.address() as AddressInfo;
    return JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'relay',
      clusters: [{ name: 'relay', cluster: { server: `http://127.0.0.1:${port}${this.#prefix}` } }],
      contexts: [{ name: 'relay', context: { cluster: 'relay' } }],
    });
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  /** Returns the discovery document or the object at a path, or `undefined` for a 404. */
  async #read(path: string): Promise<object | undefined> {
    const discovery = discoveryDocument(this.capabilities, path);
    if (discovery || !this.client || this.failure || !LOOKUP_PATH.test(path)) return discovery;
    try {
      const found = await this.client.get(path);
      const objects =
        found?.kind === 'SecretList' && Array.isArray(found.items) ? found.items.filter(isRecord) : [found];
      if (found?.kind.startsWith('Secret') && found.apiVersion === 'v1') {
        for (const secret of objects) this.secrets.push(...secretsIn({ ...found, ...secret, kind: 'Secret' }));
      }
      return found;
    } catch (error) {
      if (!(error instanceof ApiError)) this.failure = error as Error;
      else {
        const { reason, message } = faultFromApiError(error, { kind: "The chart's lookup of", name: path });
        this.failure = new Fault('refusal', reason, message);
      }
      return undefined;
    }
  }
}
