import type { Identity, Notice } from '../api/activities.js';
import { invalid, outage } from '../api/fault.js';
import { about, type Log } from '../api/log.js';
import { splitKey, workflowIdOf, type AddonRef } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import { superseded } from '../apply/attempt.js';
import type { DriftControl } from '../apply/drift.js';
import { Records } from '../apply/records.js';
import type { Revisions } from '../apply/revisions.js';
import type { Kind, Subject } from '../kinds/kind.js';
import type { KubeClient } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { publishEvent } from '../kube/events.js';
import { explained } from '../kube/explain.js';
import { pathOf, type Resource } from '../kube/paths.js';
import type { RenderCache } from '../render/cache.js';
import type { Extensions } from '../render/extensions.js';

export interface ActivityOptions {
  /** The management cluster. */
  home: KubeClient;
  kinds: Kind[];
  extensions: Extensions;
  /** The operator's namespace, which holds the records of cluster-scoped resources. */
  namespace: string;
  signalWrites: boolean;
  log: Log;
}

/** What every activity is given. */
export interface Environment extends ActivityOptions {
  revisions: Revisions;
  drift: DriftControl;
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
    if (!hasCode(error, 404)) return explained({ kind: resource.kind, ...key })(error);
    if (error.status.details?.name) return undefined;
    throw outage('KindNotServed', `The management cluster does not serve ${resource.kind}. Install the CRDs.`);
  }
}

export async function findSubject(env: Environment, ref: AddonRef): Promise<Subject | undefined> {
  const kind = kindOf(env, ref);
  const object = await findResource(kind.client, kind.resource, ref);
  return object && kind.interpret(object);
}

export async function loadSubject(env: Environment, addon: Identity): Promise<Subject> {
  const subject = await findSubject(env, addon);
  if (subject?.object.metadata.uid !== addon.uid) throw superseded('the resource is gone');
  return subject;
}

export function recordsOf(env: Environment, ref: AddonRef): Records {
  return new Records(env.home, ref, splitKey(ref.key).namespace ?? env.namespace);
}

/** Logs it and publishes it as an event. An event that cannot be published stops nothing. */
export async function announce(
  env: ActivityOptions,
  { ref, object }: Pick<Subject, 'ref' | 'object'>,
  notice: Omit<Notice, 'at'> & { at?: number },
): Promise<void> {
  const fields = { ...about(workflowIdOf(ref)), reason: notice.reason };
  env.log[notice.type === 'Warning' ? 'warn' : 'info'](fields, notice.message);
  await publishEvent(env.home, object, { at: Date.now(), ...notice }).catch((error: unknown) => {
    env.log.debug({ ...fields, err: error }, 'The event could not be published.');
  });
}
