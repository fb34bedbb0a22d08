import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';

export const SERVER_NAME = 'temporal.test';

/** Makes an authority and a certificate that it has signed, which is good for a client or for `SERVER_NAME`. */
export function issueCertificate(dir, name) {
  const [ca, caKey, cert, key] = ['ca.crt', 'ca.key', 'crt', 'key'].map((suffix) => join(dir, `${name}.${suffix}`));
  const request = 'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256'.split(' ');
  const openssl = (...args) => execFileSync('openssl', [...request, ...args], { stdio: 'pipe' });
  openssl('-subj', `/CN=${name} authority`, '-out', ca, '-keyout', caKey);
  const extensions = ['-addext', `subjectAltName=DNS:${SERVER_NAME}`, '-addext', 'basicConstraints=CA:FALSE'];
  openssl('-subj', `/CN=${name}`, '-out', cert, '-keyout', key, '-CA', ca, '-CAkey', caKey, ...extensions);
  return { ca, cert, key };
}

/**
 * A loopback gRPC proxy that does for the development server what a production frontend does: it ends TLS, may demand
 * a client certificate or an API key, denies the methods that match `deny`, and never answers those that match
 * `hold`.
 */
export async function startGateway(rig, { server: identity, clientCa, apiKey, deny, hold }) {
  const upstream = connect(`http://${rig.temporal.address}`).on('error', () => undefined);
  const server = createSecureServer({
    cert: readFileSync(identity.cert),
    key: readFileSync(identity.key),
    ...(clientCa && { ca: readFileSync(clientCa), requestCert: true, rejectUnauthorized: true }),
  });
  const denied = [];

  server.on('stream', (stream, headers) => {
    stream.on('error', () => undefined);
    const refuse = (code) => {
      denied.push(headers[':path']);
      const status = { 'grpc-status': code, 'grpc-message': 'Request unauthorized.' };
      stream.resume().respond({ ':status': 200, 'content-type': 'application/grpc', ...status }, { endStream: true });
    };
    if (apiKey && headers.authorization !== `Bearer ${apiKey}`) return refuse(16);
    if (deny?.test(headers[':path'])) return refuse(7);
    if (hold?.test(headers[':path'])) return stream.resume();

    // The development server takes any key for a token of its own.
    const { authorization, ...rest } = headers;
    const forwarded = upstream.request({ ...rest, ':scheme': 'http' });
    let trailers = {};
    forwarded.on('error', () => stream.destroy()).on('trailers', (given) => (trailers = given));
    forwarded.on('response', (response) => {
      if (stream.destroyed) return;
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      forwarded.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => forwarded.destroy()).pipe(forwarded);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  rig.stops.push(() => {
    server.close();
    upstream.destroy();
  });
  const env = { TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`, TEMPORAL_TLS_SERVER_NAME: SERVER_NAME };
  return { env, denied };
}
