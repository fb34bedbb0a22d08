const KINDS = ['Secret', 'ConfigMap', 'TargetCluster', 'AddonSet', 'Addon'];

/**
 * Reads a namespace as Velero backs it up and prepares it for a restore. It leaves out objects that are being deleted.
 * Of the others it drops the status, and all metadata but the name, labels, annotations and finalizers.
 */
export async function backUp(kube, { namespace = 'fitout-system', evenIfDeleted = false } = {}) {
  const objects = (await Promise.all(KINDS.map((kind) => kube.list(kind, namespace)))).flat();
  return objects
    .filter(({ metadata }) => (evenIfDeleted || !metadata.deletionTimestamp) && metadata.name !== 'kube-root-ca.crt')
    .map(({ status, metadata: { name, labels, annotations, finalizers }, ...object }) => ({
      ...object,
      metadata: { name, namespace, labels, annotations, finalizers },
    }));
}

/** Creates the objects one by one. Like Velero, it skips one that exists, and it returns the names of those. */
export async function restoreBackup(kube, objects) {
  const skipped = [];
  for (const body of objects) {
    const path = await kube.path(body.kind, { namespace: body.metadata.namespace });
    await kube.request({ method: 'POST', path, body }).catch((error) => {
      if (!/^409: .* already exists/.test(error.message)) throw error;
      skipped.push(`${body.kind}/${body.metadata.name}`);
    });
  }
  return skipped;
}
