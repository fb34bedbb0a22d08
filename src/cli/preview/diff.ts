import { structuredPatch } from 'diff';
import { OWNER_LABEL } from '../../api/names.js';
import { describe, idOf, refOf, type KubeObject, type ObjectRef } from '../../api/object.js';
import {
  helmActionOf,
  hooksFor,
  isKept,
  isObjectIgnored,
  isRollback,
  mapConcurrently,
  preflight,
  resolveDesiredState,
  reusableRevision,
  secretsOf,
  type DesiredState,
} from '../../apply/index.js';
import { redact, redactFault, rethrowAsFault } from '../../kube/faults.js';
import { pathOf } from '../../kube/paths.js';
import { entriesById, withHealthyObjectsSettled } from '../../records/index.js';
import { RenderCache } from '../../render/index.js';
import { toYaml } from '../view/serialise.js';
import { loadPreviews, manifestsFor, storedManifests, type Preview, type PreviewOptions } from './load.js';
import { masked } from './mask.js';

interface Difference {
  ref: ObjectRef;
  verb: string;
  before?: KubeObject;
  after?: KubeObject;
}

/** A line diff takes quadratic time on very different texts. Past this many edits, both texts are printed whole. */
const MAX_EDITS = 4000;

/**
 * Prints the differences, and returns whether there are any. It runs the operator's preflight, so it throws for a
 * change that the operator would refuse.
 */
export async function printDiff(options: PreviewOptions): Promise<boolean> {
  const cache = new RenderCache();
  let differs = false;
  for await (const preview of loadPreviews(options)) {
    const text = await diffOf(preview, cache);
    if (text) process.stdout.write(`# ${describe(refOf(preview.addon.object))}\n${text}`);
    differs ||= text !== '';
  }
  return differs;
}

async function diffOf(preview: Preview, cache: RenderCache): Promise<string> {
  const { target, inputs, ledger } = preview;
  const { current } = ledger.progress;
  const manifests = await manifestsFor(preview, cache);
  // Live objects may still hold secret values from earlier revisions, so those are masked too.
  const earlier = await Promise.all(
    [current?.revision, ledger.progress.lastHealthy].map((one) => storedManifests(preview, one)),
  );
  const secrets = [manifests, ...earlier].flatMap((one) => (one ? secretsOf(one) : []));
  const stored = reusableRevision(ledger, inputs.digest);
  const installed = current?.applied === true && stored?.revision === current.revision;
  const keepCrds = stored !== undefined && isRollback(ledger, stored);
  const action = installed ? undefined : keepCrds ? 'rollback' : helmActionOf(ledger.progress, manifests.release);
  const hooks = (['pre', 'post'] as const).flatMap((when) =>
    action
      ? hooksFor(manifests.release, `${when}-${action}`).map(
          (hook) => `${when}-${action} hook ${describe(refOf(hook))}`,
        )
      : [],
  );
  try {
    const desired = await resolveDesiredState(target, manifests);
    const written = await changedObjects(preview, desired, {
      keepCrds,
      beforeHooks: hooks.some((hook) => hook.startsWith('pre-')),
    });
    const differences = [
      ...written.filter(({ ref }) => !installed || !isObjectIgnored(target.policy.drift.ignore, ref)),
      ...(await prunedObjects(preview, desired)),
    ];
    const lines = [
      ...differences.flatMap((one) => linesOf(one, secrets)),
      ...hooks.map((hook) => `# Runs the ${hook}`),
    ];
    return lines.map((line) => `${line}\n`).join('');
  } catch (error) {
    throw redactFault(error, secrets);
  }
}

async function changedObjects(
  { target, ledger }: Preview,
  desired: DesiredState,
  options: { beforeHooks: boolean; keepCrds: boolean },
): Promise<Difference[]> {
  const { targetNamespace, secrets } = desired;
  const context = { target, targetNamespace, secrets, purpose: 'apply', ...options } as const;
  const results = await preflight(context, desired, entriesById(ledger));
  const differences = await mapConcurrently(
    results,
    async ({ desired: { ref, object, resource }, change }): Promise<Difference[]> => {
      if (change?.action === 'none' || (change?.action === 'update' && change.fields.length === 0)) return [];
      // `change` is absent if the dry run needs an object that does not exist yet, such as a CRD or a namespace. The
      // diff then shows the manifest in place of the result of the dry run.
      const before = change
        ? change.live
        : resource && (await target.client.get(pathOf(resource, ref)).catch(rethrowAsFault(ref)));
      const verb = change?.managedFields ? 'adopted' : change?.action === 'recreate' ? 'recreated' : 'changed';
      return [{ ref, before, verb: before ? verb : 'created', after: (before && change?.result) ?? object }];
    },
  );
  return differences.flat();
}

async function prunedObjects({ target, ledger }: Preview, desired: DesiredState): Promise<Difference[]> {
  const wanted = new Set(desired.objects.map(({ ref }) => idOf(ref)));
  const unwanted = withHealthyObjectsSettled(ledger).entries.filter((entry) => !entry.kept && !wanted.has(idOf(entry)));
  const differences = await mapConcurrently(unwanted, async (ref): Promise<Difference[]> => {
    const resource = await target.discovery.findAnyVersion(ref).catch(rethrowAsFault(ref));
    const live = resource && (await target.client.get(pathOf(resource, ref)).catch(rethrowAsFault(ref)));
    if (live?.metadata.labels?.[OWNER_LABEL] !== target.owner) return [];
    const kept = isKept(live) || (ref.origin === 'adopted' && !ref.settled);
    return [
      { ref, before: live, ...(kept ? { verb: 'kept, but no longer managed', after: live } : { verb: 'deleted' }) },
    ];
  });
  return differences.flat();
}

function linesOf({ ref, verb, before, after }: Difference, secrets: string[]): string[] {
  const text = (object: KubeObject | undefined, other: KubeObject | undefined, note: string) =>
    object ? toYaml([masked(withoutServerFields(object), secrets, { object: other, note })]) : '';
  const [old, fresh] = [text(before, after, 'before'), text(after, before, 'after')];
  const patch =
    old && fresh ? structuredPatch('', '', old, fresh, '', '', { context: 3, maxEditLength: MAX_EDITS }) : undefined;
  const prefixed = (sign: string, whole: string) =>
    whole
      .split('\n')
      .slice(0, -1)
      .map((line) => sign + line);
  const name = redact(describe(ref), secrets);
  return [
    `--- ${name}`,
    `+++ ${name} (${verb})`,
    ...(patch?.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines,
    ]) ?? [...prefixed('-', old), ...prefixed('+', fresh)]),
  ];
}

function withoutServerFields({ status, ...object }: KubeObject): KubeObject {
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, ...metadata } = object.metadata;
  return { ...object, metadata };
}
