import { isIPv6 } from 'node:net';
import { z } from 'zod';
import { invalid } from '../../api/fault.js';
import { objectName, parseFields } from '../../api/fields.js';
import { describe, refOf, type KubeObject } from '../../api/object.js';
import type { Credentials } from '../../kube/http/transport.js';

/** In TKEStack's order of preference. It never uses the other types. */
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

/** Where a TKEStack Cluster is, and which credential it names. The first address of a type is taken, every time. */
export function accessTo(cluster: KubeObject): { server: string; credentialName?: string } {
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

/** Without a `caCert`, the server's certificate is verified against the system's roots. */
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
