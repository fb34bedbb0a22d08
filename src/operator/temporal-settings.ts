import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { ConnectionOptions } from '@temporalio/client';
import { loadClientConfigProfile, toClientOptions, type ClientConnectConfig } from '@temporalio/envconfig';

export interface TemporalSettings {
  connectionOptions: ClientConnectConfig['connectionOptions'];
  namespace: string;
}

/**
 * Reads Temporal's standard environment variables and profile, and throws for any mistake that no retry could fix. The
 * settings are checked here first because the TOML, gRPC and TLS libraries quote a bad key or line in their errors,
 * which would put secrets in the log.
 */
export function temporalSettings(environment: NodeJS.ProcessEnv): TemporalSettings {
  try {
    return load(environment);
  } catch (cause) {
    const { code, path, message } = cause as NodeJS.ErrnoException;
    const what = code && path ? `${pathOrHint(path)} cannot be read (${code})` : (message.split('\n')[0] ?? '');
    throw new Error(`Temporal's settings are wrong: ${what}. Check the TEMPORAL_* variables and the profile.`, {
      cause,
    });
  }
}

/** The path for an error message, unless it looks like a key or certificate, which must not be logged. */
function pathOrHint(path: string): string {
  return /\n|-----BEGIN|^.{300}/.test(path) ? 'a _PATH setting holds what belongs in _DATA, and so' : path;
}

function load(environment: NodeJS.ProcessEnv): TemporalSettings {
  // Values are trimmed, and empty ones dropped: templates leave unset variables empty, and Secrets made with `echo` end
  // in a newline.
  const given = Object.entries(environment).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : []));
  const variables = Object.fromEntries(given) as Record<string, string>;
  // The SDK reads any other word, such as "yes", as false.
  if (!/^(true|false|1|0)$/.test(variables.TEMPORAL_TLS ?? 'true'))
    throw new Error('TEMPORAL_TLS must be true or false');

  const profile = loadClientConfigProfile({ overrideEnvVars: variables });
  if (!profile.tls?.clientCert !== !profile.tls?.clientKey)
    throw new Error('a client certificate and its key must be given together');
  const { connectionOptions, namespace = 'default' } = toClientOptions(profile);
  const { address = 'localhost', apiKey = '', metadata = {}, tls } = connectionOptions;
  const port = /^(?:\[[\da-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?$/i.exec(address);
  if (!port || Number(port[1]) > 65_535) throw new Error('the address must be HOST:PORT, with no scheme or path');
  if (![apiKey, ...Object.values(metadata)].every((value) => /^[ -~]*$/.test(String(value))))
    throw new Error('the API key and gRPC metadata must be printable ASCII on one line');
  checkTls(tls);
  return { connectionOptions, namespace };
}

function checkTls(tls: ConnectionOptions['tls']): void {
  if (!tls || tls === true) return;
  const { serverRootCACertificate: ca, clientCertPair: pair } = tls;
  const certificateOf = (pem: Buffer) => new X509Certificate(pem.toString());
  if (ca) parsePem("the server's CA certificate", ca, certificateOf);
  if (!pair) return;
  const certificate = parsePem('the client certificate', pair.crt, certificateOf);
  if (!certificate.checkPrivateKey(parsePem('the client key', pair.key, createPrivateKey)))
    throw new Error('the client key does not belong to the client certificate');
}

function parsePem<T>(what: string, data: Uint8Array, read: (pem: Buffer) => T): T {
  try {
    return read(Buffer.from(data));
  } catch (cause) {
    throw new Error(`${what} is not unencrypted PEM`, { cause });
  }
}
