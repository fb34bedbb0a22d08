import { posix } from 'node:path';
import type { AddonSpec } from '../api/addon.js';
import { invalid } from '../api/fault.js';
import { sha256 } from './cache.js';
import type { Access } from './fetch/access.js';
import { CHART_NAME, CHART_SCHEMES, fetchChart } from './fetch/charts.js';
import { GIT_REF } from './fetch/checkout.js';
import { parseRemote } from './fetch/git-transport.js';
import { fetchFromGit, type Bundle } from './fetch/git.js';
import { download } from './fetch/http.js';
import { parseUrl, shown } from './fetch/url.js';
import { substituteText, type Scope } from './placeholders.js';

type Spec = Required<AddonSpec['source']>;

/** A source on a server, with its fields filled and checked. Nothing is fetched before `fetch` is called. */
export interface Remote {
  /** How messages name it. */
  name: string;
  /** All that says what to fetch. */
  address: unknown[];
  fetch(access: Access): Promise<Bundle>;
}

export function httpRemote({ url: text, sha256: sums }: NonNullable<Spec['http']>, scope: Scope): Remote {
  const field = 'spec.source.http';
  const url = parseUrl(substituteText(text, scope, `${field}.url`), `${field}.url`, ['https', 'http']);
  const name = shown(url);
  const promised = sums && Object.hasOwn(sums, scope.version) ? sums[scope.version]?.toLowerCase() : undefined;
  if (sums && !promised) throw invalid('InvalidSpec', `${field}.sha256 has no entry for version ${scope.version}.`);
  return {
    name,
    address: ['http', url.href, promised],
    async fetch(access) {
      const content = await download(url, access);
      if (promised && sha256(content) !== promised) {
        throw invalid('ChecksumMismatch', `${name} has the SHA-256 ${sha256(content)}, not that in ${field}.sha256.`);
      }
      return { type: 'plain', files: [{ name, content }] };
    },
  };
}

export function gitRemote(spec: NonNullable<Spec['git']>, scope: Scope): Remote {
  const filled = (key: 'url' | 'ref' | 'path') => substituteText(spec[key], scope, `spec.source.git.${key}`);
  const remote = parseRemote(filled('url'), 'spec.source.git.url');
  const ref = filled('ref');
  if (!GIT_REF.test(ref)) {
    throw invalid('InvalidSpec', `spec.source.git.ref: ${JSON.stringify(ref)} cannot be a tag, a branch or a commit.`);
  }
  const path = posix.join('.', filled('path'), '.');
  if (path.split('/')[0] === '..' || path.includes('\0')) {
    throw invalid('NotAllowed', 'spec.source.git.path must stay inside the repository.');
  }
  return {
    name: `${shown(remote.url)} at ${ref}${path === '.' ? '' : `, ${path}`}`,
    address: ['git', remote.short ?? remote.url.href, ref, path],
    fetch: (access) => fetchFromGit(remote, { ref, path }, access),
  };
}

export function helmRemote(spec: NonNullable<Spec['helm']>, scope: Scope): Remote {
  const field = 'spec.source.helm';
  const text = substituteText(spec.repository, scope, `${field}.repository`);
  const repository = parseUrl(text, `${field}.repository`, CHART_SCHEMES);
  const chart = substituteText(spec.chart, scope, `${field}.chart`);
  if (!CHART_NAME.test(chart))
    throw invalid('InvalidSpec', `${field}.chart must be a chart's name, such as metrics-server.`);
  const { version } = scope;
  const { plainHttp = false } = spec;
  return {
    name: `chart ${chart} ${version}`,
    address: ['helm', repository.href, chart, version, plainHttp],
    fetch: async (access) => ({
      type: 'chart',
      archive: await fetchChart({ repository, chart, version, plainHttp }, access),
    }),
  };
}
