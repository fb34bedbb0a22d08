// The rules for PersistentVolumeClaims and PersistentVolumes.
import type { KubeObject } from '../../api/object.js';
import { textAt, timeAt, valueAt } from '../fields.js';
import { latestWarning } from '../pods/causes.js';
import { failing, healthy, waiting, type Rule } from '../object-health.js';
import { compareText, quote } from '../wording.js';

const DEFAULT_CLASS_ANNOTATIONS = [
  'storageclass.kubernetes.io/is-default-class',
  'storageclass.beta.kubernetes.io/is-default-class',
];

export const judgeClaim: Rule = (live, evidence) => {
  const phase = textAt(live, 'status.phase');
  if (phase === 'Bound') return healthy();
  if (phase === 'Lost') return failing('ClaimLost', 'its volume no longer exists');

  const { storageClasses } = evidence;
  const name = classNameOf(live);
  const storageClass =
    name === undefined ? defaultClass(storageClasses) : storageClasses?.find(({ metadata }) => metadata.name === name);
  // A claim is unused until the scheduler selects a node for a pod that mounts it. One that names its volume does not
  // wait for a pod.
  const unused = !live.metadata.annotations?.['volume.kubernetes.io/selected-node'] && !textAt(live, 'spec.volumeName');
  if (unused && storageClass?.volumeBindingMode === 'WaitForFirstConsumer') {
    return healthy('it will be bound when a pod first uses it');
  }

  const failure = latestWarning(live, evidence, 'ProvisioningFailed');
  if (failure !== undefined) return failing('ProvisioningFailed', `it is not bound: ${quote(failure)}`);
  if (storageClass || name === '' || !unused) return waiting('it is not bound yet');
  if (!storageClasses) return waiting('it is not bound yet, and its StorageClass could not be read');
  return waiting(`it is not bound, and there is no ${name ? `StorageClass ${name}` : 'default StorageClass'}`);
};

export const judgeVolume: Rule = (live) => {
  switch (textAt(live, 'status.phase')) {
    case 'Available':
    case 'Bound':
      return healthy();
    case 'Released':
      return healthy('it was released by its claim');
    case 'Failed':
      return failing('VolumeFailed', 'it could not be reclaimed');
    default:
      return waiting('it is not available yet');
  }
};

/** The claim's StorageClass name. Undefined means the default class, and the empty string means no class. */
function classNameOf(claim: KubeObject): string | undefined {
  const name =
    claim.metadata.annotations?.['volume.beta.kubernetes.io/storage-class'] ?? valueAt(claim, 'spec.storageClassName');
  return typeof name === 'string' ? name : undefined;
}

/** The default StorageClass. If several are marked, it is the newest, as in Kubernetes. */
function defaultClass(classes: KubeObject[] = []): KubeObject | undefined {
  const created = (storageClass: KubeObject) => timeAt(storageClass, 'metadata.creationTimestamp') ?? 0;
  return classes
    .filter(({ metadata }) =>
      DEFAULT_CLASS_ANNOTATIONS.some((annotation) => metadata.annotations?.[annotation] === 'true'),
    )
    .sort((a, b) => created(b) - created(a) || compareText(a.metadata.name, b.metadata.name))[0];
}
