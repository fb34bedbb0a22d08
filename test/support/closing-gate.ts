import { once } from 'node:events';
import { connect, createServer } from 'node:http2';
import { createRequire } from 'node:module';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';

// The protobuf definitions are the client's dependency, not Fitout's.
const proto = createRequire(createRequire(import.meta.url).resolve('@temporalio/client'))('@temporalio/proto');
const { RespondWorkflowTaskCompletedRequest } = proto.temporal.api.workflowservice.v1;

/** The id of the workflow that this gRPC request would continue as new, if it is such a request. */
function continuedBy(path, frame) {
  if (!path.endsWith('/RespondWorkflowTaskCompleted')) return undefined;
  const message = frame[0] ? gunzipSync(frame.subarray(5)) : frame.subarray(5);
  const command = RespondWorkflowTaskCompletedRequest.decode(message).commands.at(-1);
  const input = command?.continueAsNewWorkflowExecutionCommandAttributes?.input;
  const ref = input && JSON.parse(Buffer.from(input.payloads[0].data).toString());
  return ref && `${ref.kind.toLowerCase()}/${ref.key}`;
}

/**
 * A loopback gRPC proxy between a worker and Temporal. It can hold back the worker's continue-as-new command, so that
 * the last workflow task of a run stays open, as it does on a worker that is short of CPU.
 */
export async function startClosingGate(rig) {
  const upstream = connect(`http://${rig.temporal.address}`).on('error', () => undefined);
  const server = createServer();
  const held = new Map();

  async function forward(stream, headers) {
    const frame = await buffer(stream.iterator({ destroyOnReturn: false }));
    const waiting = held.get(continuedBy(headers[':path'], frame));
    if (waiting) await new Promise((release) => waiting.push(release));
    if (stream.destroyed) return;

    const forwarded = upstream.request(headers).end(frame);
    let trailers = {};
    forwarded.on('error', () => stream.destroy()).on('trailers', (given) => (trailers = given));
    forwarded.on('response', (response) => {
      if (stream.destroyed) return;
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      forwarded.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => forwarded.destroy());
  }

  server.on('stream', (stream, headers) => {
    stream.on('error', () => undefined);
    forward(stream, headers).catch(() => stream.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  rig.stops.push(() => {
    server.close();
    upstream.destroy();
  });

  return {
    env: { TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}` },
    /** Holds every continue-as-new of this workflow from now on. */
    hold(workflowId) {
      const waiting = [];
      held.set(workflowId, waiting);
      const release = () => waiting.splice(0).forEach((pass) => pass());
      return {
        isHolding: () => waiting.length > 0,
        /** Lets through what is held, and holds what comes later. */
        release,
        open() {
          held.delete(workflowId);
          release();
        },
      };
    },
  };
}
