// Which objects Fitout does not delete.
import { PRUNE_ANNOTATION } from '../../api/names.js';
import { groupKindOf, type KubeObject } from '../../api/object.js';
import { CRD } from './order.js';

/** Deleting an object of one of these kinds also deletes users' data. */
export const DATA_KINDS = [CRD, 'Namespace', 'PersistentVolume', 'PersistentVolumeClaim'];

/** Flux accepts this as a label too. */
const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';

/** Other tools' annotations are honoured too, because upstream manifests and adopted objects carry them. */
const KEEP_ANNOTATIONS: Record<string, RegExp> = {
  [PRUNE_ANNOTATION]: /^never$/i,
  'helm.sh/resource-policy': /^keep$/i,
  [FLUX_PRUNE]: /^disabled$/i,
  'argocd.argoproj.io/sync-options': /\b(Prune|Delete)=false\b/,
};

/** Whether prune and uninstall leave the object in place. */
export function isKept(live: KubeObject): boolean {
  return live.metadata.annotations?.[PRUNE_ANNOTATION] !== 'always' && isProtected(live);
}

/** Whether the object must never be deleted and recreated. */
export function isProtected(live: KubeObject): boolean {
  const { annotations = {}, labels = {} } = live.metadata;
  const marked =
    Object.entries(KEEP_ANNOTATIONS).some(([name, value]) => value.test(annotations[name]?.trim() ?? '')) ||
    labels[FLUX_PRUNE]?.toLowerCase() === 'disabled';
  return marked || DATA_KINDS.includes(groupKindOf(live));
}
