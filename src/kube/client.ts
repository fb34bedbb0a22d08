import type { IncomingMessage } from 'node:http';
import type { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { Fault, outage } from '../api/fault.js';
import { FIELD_MANAGER } from '../api/names.js';
import { isRecord, type KubeObject } from '../api/object.js';
import { ApiError, ignoring, isSchemaMismatch } from './errors.js';
import type { CircuitBreaker } from './http/circuit-breaker.js';
import { createPool, readBody, send, type Credentials, type Request } from './http/transport.js';
import { parseJson } from './json.js';

export interface ClientOptions {
  /** How messages name the cluster, such as `cluster edge-1`. */
  name: string;
  /** A function is asked before every request, so it may rotate them. */
  credentials: Credentials | (() => Promise<Credentials>);
  pool?: Agent;
  breaker?: CircuitBreaker;
  /** Called when the server turns the credentials down. */
  onUnauthorized?(): void;
  /** A user to impersonate. */
  user?: string;
  /** Ends every request of this client. */
  signal?: AbortSignal;
}

export interface List<T> {
  items: T[];
  resourceVersion: string;
}

/** Headers for a list that leaves the objects' content out. */
export const METADATA_ONLY = { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };

const READ_TIMEOUT_MS = 15_000;
/** Longer than the 30 s that an admission webhook may take, so that a slow webhook is not mistaken for an outage. */
const WRITE_TIMEOUT_MS = 40_000;
const PROBE_TIMEOUT_MS = 5000;
const RETRY_DELAYS_MS = [100, 400];
/** The Date header has whole seconds and takes time to arrive, so a smaller difference means nothing. */
const MIN_CLOCK_SKEW_MS = 3000;
const PAGE_SIZE = 500;
const MAX_ITEMS = 200_000;

/**
 * One identity on one API server. Every method throws either an `ApiError`, when a working server refuses, or an
 * outage `Fault`, when the server is out of reach, overloaded, not ready, or does not accept the credentials.
 */
export class KubeClient {
  readonly name: string;
  /** How far the server's clock was ahead of ours at this client's last answer, in milliseconds. */
  clockSkew = 0;
  readonly #options: ClientOptions & { pool: Agent };

  constructor(options: ClientOptions) {
    this.name = options.name;
    this.#options = { ...options, pool: options.pool ?? createPool() };
  }

  /** A client on the same connections. */
  with(options: Pick<ClientOptions, 'user' | 'signal'>): KubeClient {
    return new KubeClient({ ...this.#options, ...options });
  }

  /** A client whose requests all end this long from now. Ending them does not mark the cluster as unreachable. */
  within(ms: number): KubeClient {
    const { signal } = this.#options;
    return this.with({ signal: AbortSignal.any([AbortSignal.timeout(ms), ...(signal ? [signal] : [])]) });
  }

  async request<T = KubeObject>(request: Request): Promise<T> {
    for (let attempt = 0; ; attempt++) {
      const delay = RETRY_DELAYS_MS[attempt];
      let answer;
      try {
        const response = await this.#send(request);
        answer = { code: response.statusCode ?? 0, headers: response.headers, text: await readBody(response) };
      } catch (error) {
        // A pooled connection that the server has closed in the meantime fails in this way.
        if (delay !== undefined && ['ECONNRESET', 'EPIPE'].includes(codeOf(error))) continue;
        throw this.unreachable(error);
      }
      const body = tolerantParse(answer.text);
      if (answer.code < 300) {
        if (!isRecord(body)) throw this.#outage('its answer is not Kubernetes JSON');
        return body as T;
      }
      const error = new ApiError(answer.code, body);
      const passing = error.code === 429 || (error.code >= 500 && !isSchemaMismatch(error));
      if (!passing || delay === undefined) throw await this.#classify(error);
      await sleep(Math.min(Number(answer.headers['retry-after'] ?? 0) * 1000, 2000) || delay);
    }
  }

  /** `undefined` if there is no such object. */
  get<T = KubeObject>(path: string): Promise<T | undefined> {
    return this.request<T>({ path }).catch(ignoring(404));
  }

  /** Every page, compressed if it is large. Items get the `apiVersion` and `kind` that the server leaves out. */
  async list<T = KubeObject>(request: Pick<Request, 'path' | 'query' | 'headers'>): Promise<List<T>> {
    type Page = KubeObject & { items?: object[] | null; metadata: { continue?: string; resourceVersion: string } };
    const items: T[] = [];
    for (let next: string | undefined, pages = 0; ;) {
      const page: Page = await this.request<Page>({
        ...request,
        headers: { 'accept-encoding': 'gzip', ...request.headers },
        query: { ...request.query, limit: PAGE_SIZE, ...(next && { continue: next, resourceVersion: undefined }) },
      });
      const type = { apiVersion: page.apiVersion, kind: page.kind.replace(/List$/, '') };
      for (const item of page.items ?? []) items.push({ ...type, ...item } as T);
      next = page.metadata.continue;
      if (items.length > MAX_ITEMS || ++pages > MAX_ITEMS / 100) throw this.#outage('a list does not end');
      if (!next) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  /** A JSON merge patch. A `metadata.resourceVersion` in it makes it a compare-and-swap. */
  patch<T = KubeObject>(path: string, body: object): Promise<T> {
    const query = { fieldManager: FIELD_MANAGER };
    return this.request<T>({ method: 'PATCH', path, query, body, contentType: 'application/merge-patch+json' });
  }

  /** The open response to a watch. */
  async stream(request: Request): Promise<IncomingMessage> {
    let error;
    try {
      const response = await this.#send(request);
      if (response.statusCode === 200) return response;
      error = new ApiError(response.statusCode ?? 0, tolerantParse(await readBody(response)));
    } catch (cause) {
      throw this.unreachable(cause);
    }
    throw await this.#classify(error);
  }

  /** The outage for a broken connection. It gives the error's code only, as a message could quote credentials. */
  unreachable(error: unknown): Fault {
    if (error instanceof Fault) return error;
    const code = codeOf(error);
    return this.#outage(code === 'ETIMEDOUT' ? 'it did not answer in time' : `the connection failed with ${code}`);
  }

  async #send(request: Request): Promise<IncomingMessage> {
    const { credentials: source, pool, breaker, user, signal } = this.#options;
    const credentials = typeof source === 'function' ? await source() : source;
    const call = () =>
      send(pool, credentials, {
        signal,
        ...request,
        timeoutMs: request.timeoutMs ?? (request.method ? WRITE_TIMEOUT_MS : READ_TIMEOUT_MS),
        headers: { ...request.headers, ...(user && { 'impersonate-user': user }) },
      });
    const probe = async () => readBody(await send(pool, credentials, { path: '/readyz', timeoutMs: PROBE_TIMEOUT_MS }));
    const response = await (breaker ? breaker.run(call, probe) : call());
    if (response.statusCode === 401) this.#options.onUnauthorized?.();
    const skew = Date.parse(response.headers.date ?? '') - Date.now();
    this.clockSkew = Math.abs(skew) > MIN_CLOCK_SKEW_MS ? skew : 0;
    return response;
  }

  async #classify(error: ApiError): Promise<Error> {
    if (error.code === 401) return this.#outage('it does not accept the credentials (401)');
    if (error.code === 429) return this.#outage('it is overloaded (429)');
    // An answer without a Status comes from something before the server, and a bare 404 from a path not served.
    if (error.code !== 404 && error.status.message === undefined) {
      return this.#outage(`something other than its API server answered ${error.code}`);
    }
    // A server that is starting also says Forbidden, until it has loaded its RBAC rules.
    const doubtful = error.code === 403 || (error.code >= 500 && !isSchemaMismatch(error));
    return doubtful && !(await this.#isReady()) ? this.#outage(`it is not ready (${error.code})`) : error;
  }

  async #isReady(): Promise<boolean> {
    try {
      const response = await this.#send({ path: '/readyz', timeoutMs: PROBE_TIMEOUT_MS });
      await readBody(response);
      return [200, 403, 404].includes(response.statusCode ?? 0);
    } catch {
      return false;
    }
  }

  #outage(cause: string): Fault {
    return outage('ClusterUnreachable', `Cannot reach ${this.name}: ${cause}.`);
  }
}

function codeOf(error: unknown): string {
  return isRecord(error) && typeof error.code === 'string' ? error.code : 'an unknown error';
}

function tolerantParse(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}
