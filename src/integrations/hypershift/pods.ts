import { invalid } from '../../api/fault.js';
import { describe, groupKindOf, isRecord, refOf, type KubeObject } from '../../api/object.js';
import { digestOf } from '../../kube/json.js';
import type { Placement } from './control-plane.js';
import type { ProxyVariables } from './mirror.js';

const INJECT_PROXY = 'config.openshift.io/inject-proxy';

const TEMPLATE = ['spec', 'template'];
const TEMPLATE_PATHS: Record<string, string[]> = {
  Pod: [],
  'Deployment.apps': TEMPLATE,
  'StatefulSet.apps': TEMPLATE,
  'DaemonSet.apps': TEMPLATE,
  'ReplicaSet.apps': TEMPLATE,
  'Job.batch': TEMPLATE,
  'CronJob.batch': ['spec', 'jobTemplate', ...TEMPLATE],
};

/** Matches a placeholder that is a whole string or a flag's whole value. One inside other text may be for a shell. */
const UNFILLED = /^(?:--?[\w.-]+=)?\$\{([A-Za-z_][\w.-]*)\}$/;

export const isImageName = (name: string): boolean => name.endsWith('_IMAGE');

type Fields = Record<string, unknown>;

export interface PodSettings {
  namespace: string;
  placement: Placement;
  proxy: ProxyVariables;
}

/**
 * Applies the control plane's placement and the proxy to an object's pod template. Throws an `invalid` fault. Malformed
 * parts are left unchanged, so that the API server reports them.
 */
export function placePods(given: KubeObject, { namespace, placement, proxy }: PodSettings): KubeObject {
  const path = TEMPLATE_PATHS[groupKindOf(given)];
  if (!path) return given;
  const object = structuredClone(given);
  const template = path.reduce<unknown>((parent, key) => (isRecord(parent) ? parent[key] : undefined), object);
  if (!isRecord(template) || !isRecord(template.spec)) return given;

  const name = describe(refOf(object));
  if ((object.metadata.namespace || namespace) !== namespace) {
    throw invalid('InvalidManifest', `${name} runs pods, so it must be in the control plane's namespace ${namespace}.`);
  }
  const containers = [template.spec.initContainers, template.spec.containers].flatMap(recordsIn);
  for (const container of containers) assertFilled(container, name);
  for (const container of containersToProxy(object, containers)) addProxy(container, proxy);
  schedule(template.spec, placement);
  addLabels(template, placement.labels);
  return object;
}

function schedule(pod: Fields, { nodeSelector, tolerations }: Placement): void {
  if (nodeSelector) pod.nodeSelector = nodeSelector;
  const own = new Set(recordsIn(pod.tolerations).map(digestOf));
  const added = tolerations.filter((toleration) => !own.has(digestOf(toleration)));
  append(pod, 'tolerations', added);
}

/** The template's own labels win, since its selector depends on them. */
function addLabels(template: Fields, labels: Record<string, string>): void {
  const metadata = template.metadata ?? {};
  if (Object.keys(labels).length === 0 || !isRecord(metadata)) return;
  const own = metadata.labels ?? {};
  if (isRecord(own)) template.metadata = { ...metadata, labels: { ...labels, ...own } };
}

function containersToProxy(object: KubeObject, containers: Fields[]): Fields[] {
  const listed: unknown = object.metadata.annotations?.[INJECT_PROXY];
  const names = new Set(typeof listed === 'string' ? listed.split(/[\s,]+/).filter(Boolean) : []);
  return [...names].map((name) => {
    const container = containers.find((candidate) => candidate.name === name);
    if (container) return container;
    const cause = `the annotation ${INJECT_PROXY} names ${JSON.stringify(name)}, which is none of its containers`;
    throw invalid('InvalidManifest', `${describe(refOf(object))}: ${cause}.`);
  });
}

function addProxy(container: Fields, proxy: ProxyVariables): void {
  const own = new Set(recordsIn(container.env).map(({ name }) => name));
  const added = (['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'] as const).flatMap((name) => {
    // Escape `$`, or the kubelet would expand any $(NAME) with the container's other variables.
    const value = proxy[name]?.replaceAll('$', () => '$$');
    return value && !own.has(name) ? [{ name, value }] : [];
  });
  append(container, 'env', added);
}

/**
 * Throws for an empty image variable or an unfilled placeholder. A driver's operator passes these strings on as its
 * operands' images, so the mistake would otherwise surface much later.
 */
function assertFilled(container: Fields, owner: string): void {
  const where = `${owner}, container ${String(container.name)}`;
  const env = recordsIn(container.env);
  const empty = env.find(({ name, value }) => value === '' && isImageName(String(name)));
  if (empty) throw invalid('UnresolvedPlaceholder', `${where}: the variable ${String(empty.name)} is empty.`);

  const texts = [...env.map(({ value }) => value), container.command, container.args].flat();
  const names = new Set(texts.flatMap((text) => (typeof text === 'string' ? (UNFILLED.exec(text)?.[1] ?? []) : [])));
  if (names.size === 0) return;
  const listed = [...names].map((name) => `\${${name}}`).join(', ');
  const advice = `Set each in spec.values${[...names].some(isImageName) ? ", or an image in the worker's environment" : ''}`;
  throw invalid('UnresolvedPlaceholder', `${where}: there is no value for ${listed}. ${advice}.`);
}

function append(parent: Fields, key: string, items: unknown[]): void {
  const own = parent[key] ?? [];
  if (items.length > 0 && Array.isArray(own)) parent[key] = [...(own as unknown[]), ...items];
}

function recordsIn(list: unknown): Fields[] {
  return Array.isArray(list) ? list.filter(isRecord) : [];
}
