import { ADDON_SETS } from '../api/addon-set.js';
import { REQUEST_ANNOTATION, SET_KIND, splitKey, type AddonRef } from '../api/names.js';
import { isRecord } from '../api/object.js';
import type { RequestActivities } from '../api/set-activities.js';
import { ignoring, retryingConflicts } from '../kube/errors.js';
import { rethrowAsFault } from '../kube/faults.js';
import { digestOf, parseJson } from '../kube/json.js';
import { pathOf } from '../kube/paths.js';
import type { ActivityOptions } from './environment.js';
import { runActivity } from './run-activity.js';

/** The activities that read and remove the annotation `fitout.dev/request`, on an addon or a set. */
export function createRequestActivities({ management, kinds, log }: ActivityOptions): RequestActivities {
  async function find(ref: AddonRef) {
    const kind =
      ref.kind === SET_KIND
        ? { client: management, resource: ADDON_SETS }
        : kinds.find(({ name }) => name === ref.kind);
    if (!kind) return undefined;
    const path = pathOf(kind.resource, splitKey(ref.key));
    const { metadata } = (await kind.client.get(path)) ?? {};
    const text = metadata?.annotations?.[REQUEST_ANNOTATION];
    return metadata && text !== undefined
      ? { client: kind.client, path, metadata, text, token: digestOf([metadata.uid, text]) }
      : undefined;
  }
  const run = <T>(ref: AddonRef, work: () => Promise<T>) =>
    runActivity(log, ref, () =>
      retryingConflicts(work).catch(rethrowAsFault({ kind: ref.kind, ...splitKey(ref.key) })),
    );

  return {
    readRequest: (ref) =>
      run(ref, async () => {
        const found = await find(ref);
        return found ? { token: found.token, ...parseAnnotation(found.text) } : null;
      }),
    clearRequest: (ref, token) =>
      run(ref, async () => {
        const found = await find(ref);
        if (found?.token !== token) return null;
        const metadata = {
          resourceVersion: found.metadata.resourceVersion,
          annotations: { [REQUEST_ANNOTATION]: null },
        };
        await found.client.patch(found.path, { metadata }).catch(ignoring(404));
        return null;
      }),
  };
}

/**
 * The annotation is a command's name, or JSON with `command` and perhaps `revision`. The JSON may have an `id`, which
 * only makes it differ from an earlier request. Anything else gives an empty name, which the workflow rejects.
 */
function parseAnnotation(text: string): { name: string; input?: unknown } {
  if (/^[a-z]{1,20}$/.test(text)) return { name: text };
  try {
    const request = text.length <= 200 ? parseJson(text) : undefined;
    if (!isRecord(request) || typeof request.command !== 'string') return { name: '' };
    const { command, id, ...input } = request;
    return { name: command, input: JSON.parse(JSON.stringify(input)) };
  } catch {
    return { name: '' };
  }
}
