import { LRUCache } from 'lru-cache';
import type { Login } from './auth/exec-plugins.js';
import { KubeClient } from './client.js';
import { Discovery } from './discovery.js';
import { assertRemoteLiteral, remoteLookup } from './http/addresses.js';
import { CircuitBreaker } from './http/circuit-breaker.js';
import { createPool, type Credentials } from './http/transport.js';
import { digestOf } from './json.js';

/** One identity on one cluster. */
export interface Connection {
  /** The same for two connections only if what one may see, the other may too. */
  key: string;
  /** Of the API server. Empty for the management cluster. */
  address: string;
  client: KubeClient;
  discovery: Discovery;
}

/** Shares sockets and discovery between addons. Changed credentials have another key, so nothing stale is used. */
export class Connections {
  readonly #cache = new LRUCache<string, Connection>({ max: 5000, ttl: 60 * 60_000, updateAgeOnGet: true });
  // Two pools, so that a tenant is never handed a socket that was opened without the address check.
  readonly #pools = { trusted: createPool(), tenant: createPool(remoteLookup) };

  constructor(private readonly managementClient: KubeClient) {}

  /** The management cluster, as the operator or as the given user. */
  management(user?: string): Connection {
    return this.#share({ key: `home/${user ?? ''}`, address: '' }, '', () => this.managementClient.with({ user }));
  }

  /** Unless it is `trusted`, the server may not be at a local address. A `login` replaces the given identity. */
  remote(name: string, given: Credentials, trusted: boolean, login?: Login): Connection {
    if (!trusted) assertRemoteLiteral(given.server);
    return this.#share({ key: digestOf([given, trusted, login?.key]), address: given.server }, name, () => {
      const credentials = login ? async () => ({ ...given, ...(await login.get()) }) : given;
      const pool = trusted ? this.#pools.trusted : this.#pools.tenant;
      return new KubeClient({
        name,
        credentials,
        pool,
        breaker: new CircuitBreaker(),
        onUnauthorized: () => login?.expire(),
      });
    });
  }

  /** Two names for one cluster and identity have one key, and so share watches, but each has its own in messages. */
  #share(identity: Pick<Connection, 'key' | 'address'>, name: string, connect: () => KubeClient): Connection {
    const slot = `${identity.key}/${name}`;
    let connection = this.#cache.get(slot);
    if (!connection) {
      const client = connect();
      connection = { ...identity, client, discovery: new Discovery(client) };
      this.#cache.set(slot, connection);
    }
    return connection;
  }
}
