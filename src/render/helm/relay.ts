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

/** An object or a collection. Subresources such as `proxy` and `log` do not match. */
const LOOKUP =
  /^\/(?:api|apis\/[\w-][\w.-]*)\/\w+(?:\/namespaces\/[\w-]+)?\/[a-z0-9-]+(?:\/(?!\.\.?$)(?:[\w.:@~+=,-]|%(?!2e|2f|5c))+)?$/i;
const NOT_FOUND = { kind: 'Status', apiVersion: 'v1', status: 'Failure', reason: 'NotFound', code: 404 };

/**
 * The only cluster that Helm sees. It answers discovery itself and passes reads on through the addon's own client, so
 * Helm holds no credentials, can write nothing, and is bound by the same identity and address rules as the rest.
 */
export class Relay {
  /** Why a lookup got no true answer. A render that went on without one must not be used. */
  failure?: Error;
  /** What the Secrets that were looked up hold. */
  readonly secrets: string[] = [];
  /** Keeps out other processes on the machine. Helm would send no token over plain HTTP. */
  readonly #prefix = `/${randomUUID()}`;
  readonly #server = createServer(({ method, url = '', headers }, response) => {
    const admitted = method === 'GET' && url.startsWith(`${this.#prefix}/`);
    const path = url.slice(this.#prefix.length).replace(/\?.*/, '');
    const whole =
      admitted && headers.accept?.includes(AGGREGATED) ? aggregatedDocument(this.capabilities, path) : undefined;
    void Promise.resolve(whole ?? (admitted ? this.#answer(path) : undefined)).then((body) => {
      response.writeHead(body ? 200 : 404, { 'content-type': whole ? AGGREGATED : 'application/json' });
      response.end(stringifyJson(body ?? NOT_FOUND));
    });
  });

  /** Without a client every lookup finds nothing. */
  constructor(
    private readonly capabilities: Capabilities,
    private readonly client?: KubeClient,
  ) {}

  /** Resolves to a kubeconfig. */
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

  async #answer(path: string): Promise<object | undefined> {
    const known = discoveryDocument(this.capabilities, path);
    if (known || !this.client || this.failure || !LOOKUP.test(path)) return known;
    try {
      const found = await this.client.get(path);
      const objects =
        found?.kind === 'SecretList' && Array.isArray(found.items) ? found.items.filter(isRecord) : [found];
      if (found?.kind.startsWith('Secret') && found.apiVersion === 'v1') {
        for (const one of objects) this.secrets.push(...secretsIn({ ...found, ...one, kind: 'Secret' }));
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
