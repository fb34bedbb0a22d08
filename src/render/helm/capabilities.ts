import { groupKindOf, groupOf, isRecord, type KubeObject } from '../../api/object.js';
import type { KubeClient } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import { apiPath } from '../../kube/paths.js';

interface ApiResource {
  /** The plural, or `plural/subresource`. */
  name: string;
  kind: string;
  namespaced: boolean;
}

/** The source of a chart's `.Capabilities`, which is all that it can learn of a cluster without `lookup`. */
export interface Capabilities {
  version: { major: string; minor: string; gitVersion: string };
  /** The resources of each API version, such as `apps/v1`. */
  apis: Record<string, ApiResource[]>;
}

interface AggregatedResource {
  resource: string;
  scope: string;
  responseKind?: { kind: string };
  subresources?: { subresource: string; responseKind?: { kind: string } }[];
}

/** The response of `/api` or `/apis`: `items` with aggregated discovery, and otherwise `versions` or `groups`. */
interface GroupList {
  items?: {
    metadata: { name?: string };
    versions?: { version: string; freshness?: string; resources?: AggregatedResource[] }[];
  }[];
  versions?: string[];
  groups?: { versions: { groupVersion: string }[] }[];
}

/** The media type of aggregated discovery, which lists all resources in one document for `/api` and one for `/apis`. */
export const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
/** Before Kubernetes 1.30, aggregated discovery has the version v2beta1. */
const ACCEPT = [AGGREGATED, AGGREGATED.replace('v=v2', 'v=v2beta1'), 'application/json'].join();

/** Reads a cluster's version and APIs. As in Helm, the API of an extension server that is down is left out. */
export async function readCapabilities(client: KubeClient): Promise<Capabilities> {
  const [{ major, minor, gitVersion }, ...lists] = await Promise.all([
    client.request<Capabilities['version']>({ path: '/version' }),
    ...['/api', '/apis'].map((path) => client.request<GroupList>({ path, headers: { accept: ACCEPT } })),
  ]);
  const apis: Capabilities['apis'] = {};
  for (const { metadata, versions = [] } of lists.flatMap(({ items = [] }) => items)) {
    for (const { version, resources = [] } of versions.filter(({ freshness }) => freshness !== 'Stale')) {
      apis[metadata.name ? `${metadata.name}/${version}` : version] = resources.flatMap(withSubresources);
    }
  }
  // Without aggregated discovery, each API version takes a request of its own.
  const legacyVersions = lists.flatMap(({ versions = [], groups = [] }) => [
    ...versions,
    ...groups.flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion)),
  ]);
  await Promise.all(
    legacyVersions.map(async (apiVersion) => {
      try {
        const { resources = [] } = await client.request<{ resources?: ApiResource[] }>({ path: apiPath(apiVersion) });
        apis[apiVersion] = resources.map(({ name, kind, namespaced }) => ({ name, kind, namespaced }));
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
      }
    }),
  );
  return { version: { major, minor, gitVersion }, apis };
}

function withSubresources({ resource, scope, responseKind, subresources = [] }: AggregatedResource): ApiResource[] {
  const namespaced = scope === 'Namespaced';
  return [
    { name: resource, kind: responseKind?.kind ?? '', namespaced },
    ...subresources.map((sub) => ({
      name: `${resource}/${sub.subresource}`,
      kind: sub.responseKind?.kind ?? '',
      namespaced,
    })),
  ].filter(({ kind }) => kind);
}

/**
 * Adds the kinds that CRDs define. Helm installs `crds/` before it renders, so templates see them on a first install
 * too.
 */
export function withCrds({ version, apis }: Capabilities, objects: KubeObject[]): Capabilities {
  const all = { ...apis };
  for (const object of objects) {
    const { spec } = object;
    if (groupKindOf(object) !== 'CustomResourceDefinition.apiextensions.k8s.io' || !isRecord(spec)) continue;
    if (!isRecord(spec.names) || !Array.isArray(spec.versions)) continue;
    const added = {
      name: String(spec.names.plural),
      kind: String(spec.names.kind),
      namespaced: spec.scope !== 'Cluster',
    };
    for (const { name } of spec.versions.filter(isRecord).filter(({ served }) => served)) {
      const apiVersion = `${String(spec.group)}/${String(name)}`;
      all[apiVersion] = [...(all[apiVersion] ?? []).filter((other) => other.name !== added.name), added];
    }
  }
  return { version, apis: all };
}

/**
 * The response that an API server with these capabilities gives at a discovery path, or undefined for any other path.
 */
export function discoveryDocument({ version, apis }: Capabilities, path: string): object | undefined {
  if (path === '/version') return version;
  if (path === '/api') return { kind: 'APIVersions', versions: ['v1'] };
  if (path === '/apis') {
    const groups = new Map<string, object[]>();
    for (const groupVersion of Object.keys(apis)) {
      const [name = '', versionName] = groupVersion.split('/');
      if (versionName) groups.set(name, [...(groups.get(name) ?? []), { groupVersion, version: versionName }]);
    }
    const listed = [...groups].map(([name, versions]) => ({ name, versions, preferredVersion: versions[0] }));
    return { kind: 'APIGroupList', apiVersion: 'v1', groups: listed };
  }
  const groupVersion = path.replace(/^\/apis?\//, '');
  return Object.hasOwn(apis, groupVersion)
    ? { kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources: apis[groupVersion] }
    : undefined;
}

/**
 * Like `discoveryDocument`, in the aggregated format, which saves Helm a request for each API version. Only `/api` and
 * `/apis` have such a document.
 */
export function aggregatedDocument({ apis }: Capabilities, path: string): object | undefined {
  if (path !== '/api' && path !== '/apis') return undefined;
  const groups = new Map<string, object[]>();
  for (const [apiVersion, listed] of Object.entries(apis)) {
    const group = groupOf(apiVersion);
    if ((group === '') !== (path === '/api')) continue;
    const version = apiVersion.replace(/^.*\//, '');
    // Subresources are listed as resources named `plural/subresource`, which is what Helm's client turns them into
    // anyway.
    const resources = listed.map(({ name, kind, namespaced }): AggregatedResource => ({
      resource: name,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      responseKind: { kind },
    }));
    groups.set(group, [...(groups.get(group) ?? []), { version, resources }]);
  }
  const items = [...groups].map(([name, versions]) => ({ metadata: { name }, versions }));
  return { kind: 'APIGroupDiscoveryList', apiVersion: 'apidiscovery.k8s.io/v2', items };
}
