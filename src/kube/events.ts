import type { EventRecord } from '../api/activities.js';
import { refOf, type KubeObject } from '../api/object.js';
import type { KubeClient } from './client.js';
import { ignoring } from './errors.js';
import { digestOf } from './json.js';
import { EVENTS, pathOf } from './paths.js';

const MAX_MESSAGE_LENGTH = 2000;

/** Publishes a Kubernetes event about an object. Publishing the same notice again adds nothing. */
export async function publishEvent(client: KubeClient, about: KubeObject, notice: EventRecord): Promise<void> {
  const { name, uid, namespace = 'default' } = about.metadata;
  const time = new Date(notice.at).toISOString();
  // Events have whole seconds only, so the name starts with the millisecond, which keeps a listing in order.
  const suffix = notice.at.toString(16) + digestOf([uid, notice]).slice(0, 8);
  const body = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${suffix}`, namespace },
    involvedObject: { ...refOf(about), uid },
    type: notice.type,
    reason: notice.reason,
    message: notice.message.slice(0, MAX_MESSAGE_LENGTH),
    source: { component: 'fitout' },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  await client.request({ method: 'POST', path: pathOf(EVENTS, { namespace }), body }).catch(ignoring(409));
}
