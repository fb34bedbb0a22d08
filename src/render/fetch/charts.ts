import semver from 'semver';
import { invalid } from '../../api/fault.js';
import { sha256 } from '../cache.js';
import { parseChartIndex } from '../parser.js';
import { anonymous, type Access } from './access.js';
import { download } from './http.js';
import { Registry } from './registry.js';
import { below, isSameServer, parseUrl, shown } from './url.js';

export interface ChartAddress {
  repository: URL;
  chart: string;
  version: string;
  /** Whether `version` may be a range, as a dependency's may. */
  range?: boolean;
  plainHttp?: boolean;
}

export const CHART_SCHEMES = ['https', 'http', 'oci'];
export const CHART_NAME = /^\w[\w.-]*(?:\/\w[\w.-]*)*$/;

/** A chart's archive. Fitout fetches it, not Helm, so that the rules for addresses and redirects hold. */
export async function fetchChart(address: ChartAddress, access: Access): Promise<Buffer> {
  const { repository, chart, version, range, plainHttp } = address;
  if (repository.protocol === 'oci:') {
    const registry = new Registry(below(repository, chart), access, plainHttp);
    return registry.pull(range && !semver.valid(version) ? choose(await registry.versions(), address) : version);
  }

  const indexUrl = below(repository, 'index.yaml');
  const listed = await parseChartIndex({ name: shown(indexUrl), content: await download(indexUrl, access) }, chart);
  const chosen = choose(
    listed.map((entry) => entry.version),
    address,
  );
  const { url: location, digest = '' } = listed.find((entry) => entry.version === chosen) ?? {};
  const where = `${shown(repository)}: the address of ${chart} ${chosen}`;
  const url = parseUrl(location || 'none:', where, CHART_SCHEMES, below(repository, ''));
  if (url.protocol === 'oci:') {
    const [reference = '', tag = chosen] = url.href.split(/:(?=[^/]+$)/);
    return new Registry(new URL(reference), url.host === repository.host ? access : anonymous(access)).pull(tag);
  }

  const near = isSameServer(repository, url);
  if (near) url.search ||= repository.search;
  const archive = await download(url, near ? access : anonymous(access));
  const [promised] = /[0-9a-f]{64}$/.exec(digest) ?? [];
  if (promised && promised !== sha256(archive)) {
    throw invalid('ChecksumMismatch', `${shown(url)} does not have the digest that the repository's index gives.`);
  }
  return archive;
}

function choose(versions: string[], { repository, chart, version, range }: ChartAddress): string {
  const bare = (text: string) => text.replace(/^v/, '');
  const chosen =
    versions.find((other) => other === version) ??
    versions.find((other) => bare(other) === bare(version)) ??
    (range ? semver.maxSatisfying(versions, version.replaceAll(',', ' ')) : null);
  if (chosen) return chosen;
  const newest = semver.rsort(versions.filter((other) => semver.valid(other))).slice(0, 3);
  const hint = newest.length > 0 ? ` The newest are ${newest.join(', ')}.` : '';
  throw invalid('SourceNotFound', `${shown(repository)} has no version ${version} of the chart ${chart}.${hint}`);
}
