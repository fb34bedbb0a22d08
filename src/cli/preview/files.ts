// Reads the files given with `-f`, and does for them what the API server and the set workflow would otherwise do.
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { ADDONS } from '../../api/addon.js';
import { addonSetSpec } from '../../api/addon-set.js';
import { invalid } from '../../api/fault.js';
import { objectName, parseSpec } from '../../api/fields.js';
import { describe, groupKindOf, idOf, isRecord, refOf, type KubeObject } from '../../api/object.js';
import { TARGET_CLUSTERS } from '../../api/target-cluster.js';
import { withoutStringData } from '../../apply/index.js';
import {
  matchesSelector,
  memberSpec,
  referenceKey,
  referencesOf,
  summarizeCluster,
  templateOf,
} from '../../fleet/index.js';
import { memberName } from '../../kube/naming.js';
import type { Resource } from '../../kube/paths.js';
import type { Reader } from '../../kube/reader.js';
import { parseManifests } from '../../render/index.js';

export interface FileOptions {
  filename: string[];
  namespace?: string;
  operatorNamespace: string;
}

/** Parses the files. An object without a namespace gets the one from `-n`, or else the operator's. */
export async function readObjects({ filename, namespace, operatorNamespace }: FileOptions): Promise<KubeObject[]> {
  const files = [];
  for (const name of filename) {
    const content = await (name === '-' ? buffer(process.stdin) : readFile(name)).catch((error: unknown) => {
      const { code } = error as NodeJS.ErrnoException;
      const cause = { ENOENT: 'does not exist', EISDIR: 'is a folder; name each file' }[code ?? ''];
      throw invalid('InvalidSpec', `${name} ${cause ?? `cannot be read (${code ?? ''})`}.`);
    });
    files.push({ name: name === '-' ? 'standard input' : name, content });
  }
  return (await parseManifests(filename.join(', '), files)).map(({ object }) => ({
    ...(groupKindOf(object) === 'Secret' ? withoutStringData(object) : object),
    metadata: { ...object.metadata, namespace: object.metadata.namespace || (namespace ?? operatorNamespace) },
  }));
}

export function ofKind(objects: KubeObject[], resource: Resource): KubeObject[] {
  return objects.filter((object) => groupKindOf(object) === groupKindOf(resource));
}

/**
 * Returns a reader in which the files' objects override the stored ones. A change to an Addon and its ConfigMap can
 * then be previewed before either is applied.
 */
export function overlay(objects: KubeObject[], stored: Reader): Reader {
  return {
    async list<T extends KubeObject>(resource: Resource, namespace: string) {
      const given = ofKind(objects, resource).filter(({ metadata }) => metadata.namespace === namespace) as T[];
      const found = await stored.list<T>(resource, namespace);
      if (given.length === 0) return found;
      return [...new Map([...(found ?? []), ...given].map((object) => [object.metadata.name, object])).values()];
    },
    async get<T>(resource: Resource, key: { namespace?: string; name: string }) {
      const wanted = idOf({ ...resource, ...key });
      const given = objects.findLast((object) => idOf(refOf(object)) === wanted);
      return (given as T | undefined) ?? stored.get<T>(resource, key);
    },
  };
}

/**
 * Builds the Addons that a set would have after its rollout. Unlike real members, they refer to the set's own
 * ConfigMaps and Secrets, not to snapshots of them.
 */
export async function membersOf(set: KubeObject, reader: Reader): Promise<KubeObject[]> {
  const { name, namespace = '' } = set.metadata;
  const spec = parseSpec(addonSetSpec, set.spec, describe(refOf(set)));
  assertAdmissible(set, spec);
  const clusters = ((await reader.list(TARGET_CLUSTERS, namespace)) ?? [])
    .map(summarizeCluster)
    .filter(({ labels }) => matchesSelector(spec.clusterSelector, labels))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  if (clusters.length === 0)
    console.error(`fitout: ${describe(refOf(set))} matches no TargetCluster. One can be passed with -f.`);

  const template = templateOf(spec);
  const data = Object.fromEntries(referencesOf(template, clusters).map((one) => [referenceKey(one), one.name]));
  return clusters.map((cluster) => ({
    apiVersion: ADDONS.apiVersion,
    kind: ADDONS.kind,
    metadata: { name: memberName(name, cluster.name), namespace },
    spec: memberSpec(template, { version: spec.template.spec.version, rollout: 0, template: '', data }, name, cluster),
  }));
}

/** Throws for an invalid name or an unknown field, as the API server would. Parsing alone drops unknown fields. */
export function assertAdmissible(resource: KubeObject, parsed: object): void {
  if (!objectName.safeParse(resource.metadata.name).success) {
    throw invalid('InvalidSpec', `${describe(refOf(resource))}: metadata.name must be a lower-case DNS name.`);
  }
  const unknown = unknownFields(resource.spec, parsed, 'spec');
  if (unknown.length > 0) {
    throw invalid(
      'InvalidSpec',
      `${describe(refOf(resource))}: there is no field ${unknown.slice(0, 5).join(' or ')}.`,
    );
  }
}

function unknownFields(given: unknown, parsed: unknown, path: string): string[] {
  if (Array.isArray(given) && Array.isArray(parsed)) {
    return given.flatMap((item, index) => unknownFields(item, parsed[index], `${path}[${index}]`));
  }
  if (!isRecord(given) || !isRecord(parsed)) return [];
  return Object.entries(given).flatMap(([key, value]) =>
    key in parsed ? unknownFields(value, parsed[key] ?? {}, `${path}.${key}`) : [`${path}.${key}`],
  );
}
