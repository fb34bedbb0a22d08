import type { KubeClient } from './client.js';
import { explained } from './explain.js';

/** The server's version, if it names one. Throws a `Fault` unless it answers and accepts the credentials. */
export async function probe(client: KubeClient, timeoutMs?: number): Promise<string | undefined> {
  const ask = <T>(path: string) =>
    client.request<T>({ path, timeoutMs }).catch(explained({ kind: 'Path', name: path }));
  // Anyone may ask for the version, so discovery is what shows that the credentials are accepted.
  const [{ gitVersion }] = await Promise.all([ask<{ gitVersion?: unknown }>('/version'), ask('/api')]);
  return typeof gitVersion === 'string' ? gitVersion.slice(0, 64) : undefined;
}
