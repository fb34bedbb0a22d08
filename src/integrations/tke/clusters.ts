import { isIPv6 } from 'node:net';
import { z } from 'zod';
import { invalid } from '../../api/fault.js';
import { objectName, parseFields } from '../../api/fields.js';
import { describe, refOf, type KubeObject } from '../../api/object.js';
import { TARGET_CLUSTERS } from '../../api/target-cluster.js';
import type { Target, TargetClusters } from '../../kinds/index.js';
import type { Credentials } from '../../kube/http/transport.js';
import type { Reader } from '../../kube/reader.js';
import { CLUSTER_CREDENTIALS, CLUSTERS, type Platform } from './platform.js';

/** Resolves a `clusterName`: to TKEStack's Cluster where that kind is served, and otherwise to a TargetCluster. */
export class ClusterResolver {
  constructor(
    private readonly platform: Platform,
    private readonly targets: TargetClusters,
  ) {}

  async find(name: string, reader: Reader): Promise<Target> {
    const { platform, targets } = this;
    if (!(await platform.serves(CLUSTERS))) return targets.find({ namespace: targets.operatorNamespace, name }, reader);

    const cluster = await platform.get(CLUSTERS, name, reader);
    if (!cluster) throw invalid('ClusterNotFound', `Cluster ${name} does not exist.`);
    const { server, credentialName } = endpointOf(cluster);
    const wanted = credentialName ?? (await platform.credentialOf(name));
    if (wanted === undefined) throw invalid('CredentialsNotFound', `Cluster ${name} has no ClusterCredential.`);
    const credential = await platform.get(CLUSTER_CREDENTIALS, wanted, reader);
    if (!credential)
      throw invalid('CredentialsNotFound', `Cluster ${name}: ClusterCredential ${wanted} does not exist.`);

    const credentials = credentialsFrom(credential, server);
    // Naming the missing caCert here puts the likely cause into any later TLS error.
    const title = credentials.ca ? `cluster ${name}` : `cluster ${name} (ClusterCredential ${wanted} has no caCert)`;
    const placeholders = { name, labels: cluster.metadata.labels ?? {}, values: {} };
    return { ...targets.connections.target(title, credentials, true), placeholders };
  }

  async exists(name: string, reader: Reader): Promise<boolean> {
    const cluster = (await this.platform.serves(CLUSTERS))
      ? await this.platform.get(CLUSTERS, name, reader)
      : await reader.get(TARGET_CLUSTERS, { namespace: this.targets.operatorNamespace, name });
    return cluster !== undefined;
  }
}

/** The address types that TKEStack uses, in its order of preference. */
const ADDRESS_TYPES = ['Internal', 'Advertise', 'Real'];

const address = z.object({ type: z.string(), host: z.string(), port: z.int(), path: z.string().nullish() });

const clusterFields = z.object({
  spec: z
    .object({ clusterCredentialRef: z.object({ name: objectName.or(z.literal('')).nullish() }).nullish() })
    .nullish(),
  status: z.object({ locked: z.boolean().nullish(), addresses: z.array(address).nullish() }).nullish(),
});

const headerValue = z
  .string()
  .trim()
  .regex(/^[\x20-\x7e]*$/, 'must be printable ASCII');
const pem = z
  .base64()
  .transform((encoded) => Buffer.from(encoded, 'base64').toString())
  .nullish();

const credentialFields = z.object({
  caCert: pem,
  clientCert: pem,
  clientKey: pem,
  token: headerValue.nullish(),
  as: headerValue.nullish(),
  'as-groups': z.array(headerValue).nullish(),
  'as-user-extra': z.record(z.string(), headerValue).nullish(),
});

/** Returns a Cluster's API address and its credential's name. It always takes the first address of the best type. */
export function endpointOf(cluster: KubeObject): { server: string; credentialName?: string } {
  const owner = describe(refOf(cluster));
  const { spec, status } = parseFields(clusterFields, cluster, owner, 'InvalidCluster');
  if (status?.locked) throw invalid('ClusterLocked', `${owner} is locked, so it is left alone until that ends.`);
  const [chosen] = ADDRESS_TYPES.flatMap((wanted) => status?.addresses?.filter(({ type }) => type === wanted) ?? []);
  if (!chosen) {
    throw invalid('InvalidCluster', `${owner}: status.addresses has none of the types ${ADDRESS_TYPES.join(', ')}.`);
  }

  const { type, host, port } = chosen;
  const path = (chosen.path ?? '').replace(/^\/*(?=.)/, '/');
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}${path}`;
  if (!URL.canParse(server) || /[/@]/.test(host) || /[?#]/.test(server)) {
    throw invalid('InvalidCluster', `${owner}: its ${type} address is not a host and a port.`);
  }
  return { server, credentialName: spec?.clusterCredentialRef?.name || undefined };
}

/** Parses a ClusterCredential. Without a `caCert`, the server's certificate is verified against the system's roots. */
export function credentialsFrom(credential: KubeObject, server: string): Credentials {
  const owner = describe(refOf(credential));
  const fields = parseFields(credentialFields, credential, owner, 'InvalidCredentials');
  const { caCert, clientCert: cert, clientKey: key, token } = fields;
  if (!token && !(cert && key)) {
    throw invalid('InvalidCredentials', `${owner} has neither a token nor a clientCert with a clientKey.`);
  }
  return {
    server,
    ca: caCert || undefined,
    rejectUnauthorized: true,
    ...(cert && key && { cert, key }),
    // Node sends a list as a repeated header, which is the only form in which Kubernetes takes several groups.
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...impersonation(fields) },
  };
}

function impersonation(fields: z.output<typeof credentialFields>): Record<string, string | string[]> {
  const { as: user, 'as-groups': groups, 'as-user-extra': extra } = fields;
  const extras = Object.entries(extra ?? {}).map(
    ([name, list]) => [`impersonate-extra-${encodeURIComponent(name)}`, list.split(',')] as const,
  );
  return {
    ...(user && { 'impersonate-user': user }),
    ...(groups?.length && { 'impersonate-group': groups }),
    ...Object.fromEntries(extras),
  };
}
