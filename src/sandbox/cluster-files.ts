import { generateKeyPairSync, randomBytes, X509Certificate } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';

const RENEW_BEFORE_MS = 30 * 24 * 3600_000;

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived', 'ResponseStarted', 'Panic'],
  rules: [{ level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
};

/** Absolute paths in a cluster's folder. */
export interface ClusterFiles {
  etcdData: string;
  tokens: string;
  serviceAccountKey: string;
  /** kube-apiserver writes a self-signed certificate here, so the sandbox needs no certificate tool. */
  certificateDir: string;
  /** The serving certificate, followed by its authority's. */
  certificate: string;
  auditPolicy: string;
  auditLog: string;
  volumePlugins: string;
  kubeconfig: string;
}

/** Creates what a control plane needs in `dir`. Keys and the token are kept, so old kubeconfigs go on working. */
export function prepareClusterFiles(dir: string): ClusterFiles {
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const files = {
    etcdData: join(dir, 'etcd'),
    tokens: join(dir, 'tokens.csv'),
    serviceAccountKey: join(dir, 'service-account.key'),
    certificateDir: join(dir, 'pki'),
    certificate: join(dir, 'pki', 'apiserver.crt'),
    auditPolicy: join(dir, 'audit-policy.yaml'),
    auditLog: join(dir, 'audit.log'),
    volumePlugins: join(dir, 'volume-plugins'),
    kubeconfig: join(dir, 'kubeconfig'),
  };
  if (!existsSync(files.tokens)) {
    writePrivate(files.tokens, `${randomBytes(32).toString('hex')},admin,admin,system:masters\n`);
  }
  if (!existsSync(files.serviceAccountKey)) {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writePrivate(files.serviceAccountKey, privateKey.export({ type: 'sec1', format: 'pem' }));
  }
  if (!isCertificateFresh(files.certificate)) rmSync(files.certificateDir, { recursive: true, force: true });
  writePrivate(files.auditPolicy, stringify(AUDIT_POLICY));
  return files;
}

export interface AdminAccess {
  server: string;
  ca: string;
  token: string;
}

/** Throws until the API server has written its certificate. */
export function readAdminAccess(files: ClusterFiles, server: string): AdminAccess {
  const [token = ''] = readFileSync(files.tokens, 'utf8').split(',');
  return { server, token, ca: readFileSync(files.certificate, 'utf8') };
}

/** Writes the kubeconfig and returns its text. The text refers to no other file, so it can be put in a Secret. */
export function writeKubeconfig(files: ClusterFiles, name: string, { server, ca, token }: AdminAccess): string {
  const text = stringify(
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      'current-context': name,
    },
    { version: '1.1', lineWidth: 0 },
  );
  writePrivate(files.kubeconfig, text);
  return text;
}

/**
 * Whether the certificate has at least 30 days left. kube-apiserver issues it for a year and never renews it
 * (https://github.com/kubernetes/kubernetes/issues/56626), so an old one is deleted.
 */
function isCertificateFresh(certificate: string): boolean {
  try {
    return Date.parse(new X509Certificate(readFileSync(certificate)).validTo) > Date.now() + RENEW_BEFORE_MS;
  } catch {
    return false;
  }
}

function writePrivate(path: string, content: string | Buffer): void {
  writeFileSync(`${path}.new`, content, { mode: 0o600 });
  renameSync(`${path}.new`, path);
}
