import type { AddonIdentity, EventRecord } from '../api/activities.js';
import { invalid, outage } from '../api/fault.js';
import { workflowLogField, type Log } from '../api/log.js';
import { splitKey, workflowIdOf, type AddonRef } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { DriftDetector } from '../apply/check/drift.js';
import type { AddonResource, Kind } from '../kinds/kind.js';
import type { KubeClient } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { publishEvent } from '../kube/events.js';
import { rethrowAsFault } from '../kube/faults.js';
import { pathOf, type Resource } from '../kube/paths.js';
import { superseded } from '../records/attempt.js';
import type { RevisionStore } from '../records/revisions.js';
import { Records } from '../records/secrets.js';
import type { RenderCache } from '../render/cache.js';
import type { Extensions } from '../render/extensions.js';

export interface ActivityOptions {
  /** The management cluster. */
  management: KubeClient;
  kinds: Kind[];
  extensions: Extensions;
  /** The operator's namespace, which holds the records of cluster-scoped resources. */
  namespace: string;
  signalWrites: boolean;
  log: Log;
}

/** What every activity is given. */
export interface Environment extends ActivityOptions {
  revisions: RevisionStore;
  drift: DriftDetector;
  renders: RenderCache;
}

export function kindOf({ kinds }: Environment, ref: AddonRef): Kind {
  const kind = kinds.find(({ name }) => name === ref.kind);
  if (!kind) throw invalid('UnknownKind', `This worker does not serve resources of the kind "${ref.kind}".`);
  return kind;
}

/** `undefined` only if the server says of this very resource that it does not exist. */
export async function findResource(
  client: KubeClient,
  resource: Resource,
  ref: AddonRef,
): Promise<KubeObject | undefined> {
  const key = splitKey(ref.key);
  try {
    return await client.request({ path: pathOf(resource, key) });
  } catch (error) {
    if (!hasCode(error, 404)) return rethrowAsFault({ kind: resource.kind, ...key })(error);
    if (error.status.details?.name) return undefined;
    throw outage('KindNotServed', `The management cluster does not serve ${resource.kind}. Install the CRDs.`);
  }
}

export async function findAddon(env: Environment, ref: AddonRef): Promise<AddonResource | undefined> {
  const kind = kindOf(env, ref);
  const object = await findResource(kind.client, kind.resource, ref);
  return object && kind.interpret(object);
}

export async function loadAddon(env: Environment, identity: AddonIdentity): Promise<AddonResource> {
  const addon = await findAddon(env, identity);
  if (addon?.object.metadata.uid !== identity.uid) throw superseded('the resource is gone');
  return addon;
}

export function recordsOf(env: Environment, ref: AddonRef): Records {
  return new Records(env.management, ref, splitKey(ref.key).namespace ?? env.namespace);
}

/** Logs it and publishes it as an event. An event that cannot be published stops nothing. */
export async function emitEvent(
  env: ActivityOptions,
  { ref, object }: Pick<AddonResource, 'ref' | 'object'>,
  notice: Omit<EventRecord, 'at'> & { at?: number },
): Promise<void> {
  const fields = { ...workflowLogField(workflowIdOf(ref)), reason: notice.reason };
  env.log[notice.type === 'Warning' ? 'warn' : 'info'](fields, notice.message);
  await publishEvent(env.management, object, { at: Date.now(), ...notice }).catch((error: unknown) => {
    env.log.debug({ ...fields, err: error }, 'The event could not be published.');
  });
}
