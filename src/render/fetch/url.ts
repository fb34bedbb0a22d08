import { invalid } from '../../api/fault.js';

/** Parses an address from a spec or a server. Its messages never quote the text, which may hold a token. */
export function parseUrl(text: string, where: string, schemes: string[], base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (!url?.hostname || !schemes.includes(url.protocol.slice(0, -1))) {
    throw invalid('InvalidSpec', `${where} must be a URL that starts with ${schemes.join(':// or ')}://.`);
  }
  if (url.password || (url.username && url.protocol !== 'ssh:')) {
    throw invalid('InvalidSpec', `${where} must not hold credentials. Put them in a Secret, and set secretRef.`);
  }
  return url;
}

/** How messages name an address: without its query, which may be a signature. */
export function shown({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname}`.slice(0, 300);
}

/** Without the brackets of an IPv6 address. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

/** Whether credentials for one address may go to another: the same server, or its move from HTTP to HTTPS. */
export function isSameServer(from: URL, to: URL): boolean {
  return from.origin === to.origin || (from.host === to.host && to.protocol === 'https:');
}

/** An address under another, with that one's query. */
export function below(base: URL, path: string): URL {
  const url = new URL(base);
  url.pathname = `${base.pathname.replace(/\/+$/, '')}/${path}`;
  return url;
}
