/** A claim of this class counts as healthy while no pod uses it, although nothing provisions a volume. */
export const LATE_BINDING_CLASS = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name: 'late' },
  provisioner: 'test.example/none',
  volumeBindingMode: 'WaitForFirstConsumer',
};

export const claim = (name, storageClassName = 'late', metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name, ...metadata },
  spec: { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
});
