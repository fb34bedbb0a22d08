import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A sandbox API server's own certificate, which is valid for 127.0.0.1 and so serves for test servers too. */
export function servingCertificate(kube) {
  const pki = join(dirname(kube.cluster.kubeconfigPath), 'pki');
  return { cert: readFileSync(join(pki, 'apiserver.crt')), key: readFileSync(join(pki, 'apiserver.key')) };
}
