import type { KubeObject } from '../../api/object.js';
import { textAt, timeAt, valueAt } from '../fields.js';
import { latestWarning } from '../pods/causes.js';
import { failing, healthy, waiting, type Rule } from '../verdict.js';
import { compareText, quote } from '../wording.js';

const DEFAULT_CLASS_MARKS = [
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
  // The scheduler names a node as soon as a pod uses the claim, and one that names its volume binds at once.
  const unused = !live.metadata.annotations?.['volume.kubernetes.io/selected-node'] && !textAt(live, 'spec.volumeName');
  if (unused && storageClass?.volumeBindingMode === 'WaitForFirstConsumer') {
    return healthy('it will be bound when a pod first uses it');
  }

  const refusal = latestWarning(live, evidence, 'ProvisioningFailed');
  if (refusal !== undefined) return failing('ProvisioningFailed', `it is not bound: ${quote(refusal)}`);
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

/** Undefined asks for the default class, and the empty string for none. */
function classNameOf(claim: KubeObject): string | undefined {
  const name =
    claim.metadata.annotations?.['volume.beta.kubernetes.io/storage-class'] ?? valueAt(claim, 'spec.storageClassName');
  return typeof name === 'string' ? name : undefined;
}

/** Among several defaults, Kubernetes takes the newest. */
function defaultClass(classes: KubeObject[] = []): KubeObject | undefined {
  const created = (storageClass: KubeObject) => timeAt(storageClass, 'metadata.creationTimestamp') ?? 0;
  return classes
    .filter(({ metadata }) => DEFAULT_CLASS_MARKS.some((mark) => metadata.annotations?.[mark] === 'true'))
    .sort((a, b) => created(b) - created(a) || compareText(a.metadata.name, b.metadata.name))[0];
}
