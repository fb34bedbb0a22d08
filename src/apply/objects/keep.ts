import { PRUNE_ANNOTATION } from '../../api/names.js';
import { groupKindOf, type KubeObject } from '../../api/object.js';
import { CRD } from './order.js';

/** Deleting one of these takes users' data with it. */
export const DATA_KINDS = [CRD, 'Namespace', 'PersistentVolume', 'PersistentVolumeClaim'];

/** Flux reads it as a label too. */
const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';

/** Other tools' marks count, since upstream manifests and adopted objects carry them. */
const KEEP_MARKS: Record<string, RegExp> = {
  [PRUNE_ANNOTATION]: /^never$/i,
  'helm.sh/resource-policy': /^keep$/i,
  [FLUX_PRUNE]: /^disabled$/i,
  'argocd.argoproj.io/sync-options': /\b(Prune|Delete)=false\b/,
};

/** Whether prune and uninstall leave the object in place. */
export function isKept(live: KubeObject): boolean {
  return live.metadata.annotations?.[PRUNE_ANNOTATION] !== 'always' && isProtected(live);
}

/** Whether the object must never be deleted just to be made again. */
export function isProtected(live: KubeObject): boolean {
  const { annotations = {}, labels = {} } = live.metadata;
  const marked =
    Object.entries(KEEP_MARKS).some(([name, value]) => value.test(annotations[name]?.trim() ?? '')) ||
    labels[FLUX_PRUNE]?.toLowerCase() === 'disabled';
  return marked || DATA_KINDS.includes(groupKindOf(live));
}
