import { chromium } from 'playwright-core';
import { onPath } from './programs.js';

export const CHROMIUM = onPath('chromium');

/** A page in a headless browser that can reach loopback and nothing else. */
export async function openPage(baseURL) {
  const browser = await chromium.launch({
    executablePath: CHROMIUM,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--no-proxy-server',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
  const page = await browser.newPage({ baseURL, viewport: { width: 1400, height: 940 } });
  page.setDefaultTimeout(90_000);
  return { page, close: () => browser.close() };
}
