import { z } from 'zod';
import { LOG_LEVELS, type HyperShiftSpec } from '../../api/hypershift.js';

/** Any other name is dropped: a guest's administrator must not set variables at will on the management cluster. */
export const proxyVariables = z.object({
  HTTPS_PROXY: z.string().optional(),
  HTTP_PROXY: z.string().optional(),
  NO_PROXY: z.string().optional(),
});
export type ProxyVariables = z.output<typeof proxyVariables>;

export const settings = z.object({ removed: z.boolean(), logLevel: z.enum(LOG_LEVELS), proxy: proxyVariables });

/** What either the spec or the guest decides. The proxy's URLs can hold passwords. */
export type Settings = z.output<typeof settings>;

export function settingsOfSpec({ logLevel = 'Normal', proxy = {} }: HyperShiftSpec): Settings {
  return {
    removed: false,
    logLevel,
    proxy: { HTTPS_PROXY: proxy.httpsProxy, HTTP_PROXY: proxy.httpProxy, NO_PROXY: proxy.noProxy },
  };
}
