import { ADDONS } from '../../api/addon.js';
import { addonSetSpec } from '../../api/addon-set.js';
import { parseSpec } from '../../api/fields.js';
import { describe, refOf, type KubeObject } from '../../api/object.js';
import { TARGET_CLUSTERS } from '../../api/target-cluster.js';
import { childSpec, referenceKey } from '../../fleet/child-spec.js';
import { clusterOf } from '../../fleet/children.js';
import { referencesOf, templateOf } from '../../fleet/revision.js';
import { matches } from '../../fleet/selection.js';
import { memberName } from '../../kube/naming.js';
import type { Reader } from '../../kube/reader.js';
import { assertAdmissible } from './fields.js';

/** The Addons that a set has once it is rolled out, except that they read its ConfigMaps and Secrets, not snapshots. */
export async function addonsOf(set: KubeObject, reader: Reader): Promise<KubeObject[]> {
  const { name, namespace = '' } = set.metadata;
  const spec = parseSpec(addonSetSpec, set.spec, describe(refOf(set)));
  assertAdmissible(set, spec);
  const clusters = ((await reader.list(TARGET_CLUSTERS, namespace)) ?? [])
    .map(clusterOf)
    .filter(({ labels }) => matches(spec.clusterSelector, labels))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  if (clusters.length === 0)
    console.error(`fitout: ${describe(refOf(set))} matches no TargetCluster. One can be passed with -f.`);

  const template = templateOf(spec);
  const data = Object.fromEntries(referencesOf(template, clusters).map((one) => [referenceKey(one), one.name]));
  return clusters.map((cluster) => ({
    apiVersion: ADDONS.apiVersion,
    kind: ADDONS.kind,
    metadata: { name: memberName(name, cluster.name), namespace },
    spec: childSpec(template, { version: spec.template.spec.version, rollout: 0, template: '', data }, name, cluster),
  }));
}
