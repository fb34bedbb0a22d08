import type { EventRecord } from '../api/activities.js';
import { refOf, type KubeObject } from '../api/object.js';
import type { KubeClient } from './client.js';
import { createIfAbsent } from './errors.js';
import { digestOf } from './json.js';
import { EVENTS, pathOf } from './paths.js';

const MAX_MESSAGE_LENGTH = 2000;

/** Publishes a Kubernetes event about an object. The name derives from the record, so a retry adds no duplicate. */
export async function publishEvent(client: KubeClient, object: KubeObject, record: EventRecord): Promise<void> {
  const { name, uid, namespace = 'default' } = object.metadata;
  const time = new Date(record.at).toISOString();
  // An event's timestamps have whole seconds only, so the suffix starts with the time in milliseconds to keep a list in
  // order.
  const suffix = record.at.toString(16) + digestOf([uid, record]).slice(0, 8);
  const body = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${suffix}`, namespace },
    involvedObject: { ...refOf(object), uid },
    type: record.type,
    reason: record.reason,
    message: record.message.slice(0, MAX_MESSAGE_LENGTH),
    source: { component: 'fitout' },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  await createIfAbsent(() => client.request({ method: 'POST', path: pathOf(EVENTS, { namespace }), body }));
}
