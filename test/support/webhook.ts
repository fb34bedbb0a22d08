import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { servingCertificate } from './certificate.js';

/** A webhook configuration for one resource in one namespace. */
export function webhookConfiguration(kind, name, { namespace, resource, clientConfig }) {
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: `${kind}WebhookConfiguration`,
    metadata: { name },
    webhooks: [
      {
        name: `${name}.test.example`,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: [resource] }],
        clientConfig,
      },
    ],
  };
}

/** Serves an admission webhook on loopback. `review` returns `{patch}`, `{deny}`, or nothing to be down. Returns its `clientConfig`. */
export async function serveWebhook(rig, kube, review) {
  const certificate = servingCertificate(kube);
  const server = createServer(certificate, async (incoming, outgoing) => {
    const { request, ...type } = await json(incoming);
    const verdict = review(request.object);
    if (!verdict) return outgoing.writeHead(503).end();
    const { patch, deny } = verdict;
    const patched = patch && { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
    const response = { uid: request.uid, allowed: !deny, status: { message: deny }, ...patched };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...type, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  rig.stops.push(() => server.close().closeAllConnections());
  return { url: `https://127.0.0.1:${server.address().port}`, caBundle: certificate.cert.toString('base64') };
}
