import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { getProxyForUrl } from 'proxy-from-env';
import { Fault, invalid, outage } from '../../api/fault.js';
import { assertRemoteLiteral, isLocalAddress, remoteAddresses, remoteLookup } from '../../kube/http/addresses.js';
import { LIMITS, tooLarge } from '../limits.js';
import { authoritiesOf, authorizationOf, type Access } from './access.js';
import { hostOf, isSameServer, parseUrl, shown } from './url.js';

export interface Answer {
  /** Where the redirects ended. */
  url: URL;
  code: number;
  headers: IncomingHttpHeaders;
  /** Empty unless the code is 200, so that an error page can never reach a message. */
  body: Buffer;
  /** The Authorization header that the last request had. */
  authorization?: string;
}

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

/** The body of a 200. Throws an outage if trying again may help, and otherwise an `invalid` fault. */
export async function download(url: URL, access: Access): Promise<Buffer> {
  const answer = await get(url, access, { authorization: authorizationOf(access) });
  assertOk(answer, shown(url));
  return answer.body;
}

/** Follows redirects under the address rules. The Authorization header is dropped for good at another server. */
export async function get(first: URL, access: Access, given: Record<string, string | undefined>): Promise<Answer> {
  const signal = AbortSignal.timeout(LIMITS.fetchMs);
  let url = first;
  let { authorization } = given;
  try {
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const response = await send(url, access, { ...given, authorization }, signal);
      const { statusCode: code = 0, headers } = response;
      const body = code === 200 ? await readBody(response, shown(first)) : Buffer.alloc(0);
      response.destroy();
      if (!REDIRECTS.includes(code) || !headers.location) return { url, code, headers, body, authorization };

      const next = parseUrl(headers.location, `A redirect from ${shown(url)}`, ['https', 'http'], url);
      if (url.protocol === 'https:' && next.protocol === 'http:') {
        throw invalid('NotAllowed', `${shown(url)} redirects from HTTPS to HTTP.`);
      }
      if (!isSameServer(url, next)) authorization = undefined;
      url = next;
    }
  } catch (error) {
    throw error instanceof Fault ? error : unavailable(shown(first), causeOf(error, signal));
  }
  throw invalid('SourceNotFound', `${shown(first)} redirects more than ${MAX_REDIRECTS} times.`);
}

export function assertOk({ code, headers, authorization }: Answer, name: string): void {
  if (code === 200) return;
  // GitHub says 403 for its rate limit.
  const throttled = code === 403 && (headers['retry-after'] !== undefined || headers['x-ratelimit-remaining'] === '0');
  if (code >= 500 || [408, 425, 429].includes(code) || throttled) throw unavailable(name, `it answered ${code}`);
  if ([401, 403, 407].includes(code)) {
    const advice = authorization ? 'Check the credentials in secretRef' : 'If it is private, set secretRef';
    throw invalid('SourceDenied', `${name}: access is denied (${code}). ${advice}.`);
  }
  const why = [404, 410].includes(code) ? 'does not exist' : 'cannot be fetched';
  throw invalid('SourceNotFound', `${name} ${why} (${code}). Check the address and spec.version.`);
}

export function unavailable(name: string, cause: string): Fault {
  return outage('SourceUnavailable', `Cannot fetch ${name}: ${cause}.`);
}

/** The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY give. As in Go, the machine's own addresses have none. */
export function proxyFor(url: URL): string | undefined {
  return isOwnHost(url) ? undefined : getProxyForUrl(url.href) || undefined;
}

export function isOwnHost(url: URL): boolean {
  return url.hostname === 'localhost' || isLocalAddress(hostOf(url));
}

async function send(
  url: URL,
  access: Access,
  given: Record<string, string | undefined>,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const secure = url.protocol === 'https:';
  const proxy = proxyFor(url);
  if (!access.trusted) assertRemoteLiteral(url.href);
  if (!access.trusted && proxy) {
    // The proxy resolves the name itself, and may know names that are unknown here.
    await remoteAddresses(hostOf(url)).catch((error: unknown) => {
      if (error instanceof Fault) throw error;
    });
  }
  const timeout = LIMITS.silenceMs;
  const headers = Object.entries({ 'user-agent': 'fitout', ...given } as typeof given).filter(([, value]) => value);
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (secure ? https : http).get(url, {
      headers: Object.fromEntries(headers),
      // No socket is kept, so none that was opened under other rules is ever used.
      agent: proxy ? new (secure ? HttpsProxyAgent : HttpProxyAgent)({ proxy, timeout }) : false,
      lookup: access.trusted || proxy ? undefined : remoteLookup,
      // As for Helm and Git, a ca.crt need not be a root.
      ...(secure && { ca: authoritiesOf(access), allowPartialTrustChain: true }),
      signal,
      timeout,
    });
    request.on('timeout', () => (response ?? request).destroy(Object.assign(new Error(), { code: 'ETIMEDOUT' })));
    // An answer that switches protocols gives neither a response nor an error.
    request.on('close', () => reject(Object.assign(new Error(), { code: 'ECONNRESET' })));
    request.on('error', reject).on('response', (incoming) => resolve((response = incoming)));
  });
}

async function readBody(response: IncomingMessage, name: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (Math.max(size, Number(response.headers['content-length'] ?? 0)) > LIMITS.sourceBytes) throw tooLarge(name);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function causeOf(error: unknown, signal: AbortSignal): string {
  const { code = 'an unknown error' } = error as NodeJS.ErrnoException;
  if (signal.aborted || code === 'ETIMEDOUT') return 'it did not answer in time';
  if (/CERT|SIGNATURE/.test(code)) return `its certificate is not trusted (${code}); secretRef may give a ca.crt`;
  return `the connection failed with ${code}`;
}
