import { Fault, invalid } from '../../api/fault.js';
import { isRecord } from '../../api/object.js';
import { sha256 } from '../cache.js';
import { authorizationOf, type Access } from './access.js';
import { assertOk, get, isOwnHost, unavailable, type Answer } from './http.js';
import { isSameServer, parseUrl, shown } from './url.js';

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
/** The second is what Helm pushed before 3.7. */
const CHART_LAYERS: unknown[] = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const TAG = /^\w[\w.-]{0,127}$/;
/** ECR refuses a larger page, and other registries cut one short. */
const TAGS = { perPage: 1000, pages: 100 };
const NEXT_PAGE = /<[^>?]*\?([^>]*)>\s*;\s*rel="?next\b/;

/** One repository of an OCI registry. https://github.com/opencontainers/distribution-spec/blob/main/spec.md#pull */
export class Registry {
  readonly #root: URL;
  readonly #repository: string;
  #authorization?: string;

  /** `reference` is `oci://HOST/PATH/CHART`. */
  constructor(
    private readonly reference: URL,
    private readonly access: Access,
    plainHttp = false,
  ) {
    const docker = reference.host === 'docker.io';
    const host = docker ? 'registry-1.docker.io' : reference.host;
    this.#repository = reference.pathname.slice(1);
    this.#root = parseUrl(`http${plainHttp ? '' : 's'}://${host}/v2/${this.#repository}/`, shown(reference), [
      'https',
      'http',
    ]);
  }

  async versions(): Promise<string[]> {
    const name = shown(this.reference);
    const pages: unknown[][] = [];
    for (let query: string | undefined = `n=${TAGS.perPage}`; query !== undefined;) {
      if (pages.length === TAGS.pages) throw invalid('TooLarge', `${name} has more than ${TAGS.pages} pages of tags.`);
      const { body, headers }: Answer = await this.#get(`tags/list?${query}`, name);
      const { tags } = this.#json(body);
      pages.push(Array.isArray(tags) ? tags : []);
      // Only the query is taken from the link, so that it cannot lead the credentials elsewhere.
      query = NEXT_PAGE.exec(String(headers.link))?.[1];
    }
    return pages.flat().map((tag) => String(tag).replaceAll('_', '+'));
  }

  /** The chart's archive. */
  async pull(version: string): Promise<Buffer> {
    // A tag cannot hold a plus sign, so Helm pushes it as an underscore.
    const tag = version.replaceAll('+', '_');
    const name = `${shown(this.reference)}:${tag}`;
    if (!TAG.test(tag)) throw invalid('SourceNotFound', `${name}: the version must be an exact one, not a range.`);
    const { layers } = this.#json((await this.#get(`manifests/${tag}`, name, MANIFEST)).body);
    const layer = (Array.isArray(layers) ? layers : [])
      .filter(isRecord)
      .find(({ mediaType }) => CHART_LAYERS.includes(mediaType));
    const [digest, hash] = /^sha256:([0-9a-f]{64})$/.exec(String(layer?.digest)) ?? [];
    if (!digest) throw invalid('InvalidChart', `${name} is not a Helm chart.`);
    const { body: archive } = await this.#get(`blobs/${digest}`, name);
    if (sha256(archive) !== hash) throw unavailable(name, 'what it sent does not match its digest');
    return archive;
  }

  async #get(path: string, name: string, accept?: string): Promise<Answer> {
    const ask = () => get(new URL(path, this.#root), this.access, { accept, authorization: this.#authorization });
    let answer = await ask().catch((error: unknown) => {
      // Like Docker, take a registry on this machine as it comes.
      if (!(error instanceof Fault && error.message.includes('EPROTO') && isOwnHost(this.#root))) throw error;
      this.#root.protocol = 'http:';
      return ask();
    });
    if (answer.code === 401 && isSameServer(this.#root, answer.url)) {
      this.#authorization = await this.#meet(answer, name);
      if (this.#authorization) answer = await ask();
    }
    assertOk({ ...answer, authorization: authorizationOf(this.access) }, name);
    return answer;
  }

  /** Answers a challenge. The token service that the registry names is the one other server to see credentials. */
  async #meet({ headers }: Answer, name: string): Promise<string | undefined> {
    const challenge = headers['www-authenticate'] ?? '';
    const own = authorizationOf(this.access);
    if (!/^bearer /i.test(challenge)) return own;
    const parameter = (key: string) => new RegExp(`\\b${key}="([^"]*)"`, 'i').exec(challenge)?.[1];
    const schemes = this.#root.protocol === 'https:' ? ['https'] : ['https', 'http'];
    const realm = parseUrl(parameter('realm') ?? '', `${name}: the registry's token service`, schemes);
    const service = parameter('service');
    if (service) realm.searchParams.set('service', service);
    realm.searchParams.set('scope', `repository:${this.#repository}:pull`);
    if (own?.startsWith('Bearer ')) return own;

    const answer = await get(realm, this.access, { authorization: own });
    assertOk(answer, name);
    const issued = this.#json(answer.body);
    return `Bearer ${String(issued.token ?? issued.access_token)}`;
  }

  #json(body: Buffer): Record<string, unknown> {
    try {
      const value: unknown = JSON.parse(body.toString());
      if (isRecord(value)) return value;
    } catch {
      // The parser's message would quote the body.
    }
    throw invalid('SourceNotFound', `${shown(this.reference)} does not answer as an OCI registry does.`);
  }
}
