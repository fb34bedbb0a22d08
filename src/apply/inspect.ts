import { isDeepStrictEqual } from 'node:util';
import { refusal, type Fault } from '../api/fault.js';
import { FIELD_MANAGER, OWNER_LABEL } from '../api/names.js';
import { describe, groupKindOf, type KubeObject, type ManagedFields } from '../api/object.js';
import { jobOutcome } from '../health/jobs.js';
import { ApiError, hasCode } from '../kube/errors.js';
import { causesOf, explain, isMalformed } from '../kube/explain.js';
import { pathOf, type Resource } from '../kube/paths.js';
import { assertNothingStranded } from './definitions.js';
import { changedBeyondMarks, changedFields, listFields } from './difference.js';
import { isOwnHook } from './hook-objects.js';
import { ignoredPaths, withLiveValues } from './ignore.js';
import { jobDigest, pastOutcome } from './jobs.js';
import { isPrecious } from './keep.js';
import type { Entry } from './ledger.js';
import { CRD } from './order.js';
import { ownFields, planTakeover } from './ownership.js';
import type { Item } from './plan.js';
import { serverSideApply, validateAsNew } from './requests.js';
import type { Site } from './site.js';

export type Served = Item & { resource: Resource };

export interface Inspection {
  site: Site;
  /** A repair puts back what was applied before. It starts nothing new, such as a failed Job's next run. */
  purpose: 'apply' | 'repair';
  /** After a rollback the CRDs that exist are left alone, since stored objects may need their newer versions. */
  keepDefinitions: boolean;
  /** Hooks have still to run, and they may define a kind, make a namespace or delete what cannot be changed. */
  beforeHooks?: boolean;
  targetNamespace: string;
  secrets: string[];
}

/** What writing one object would take. */
export interface Change {
  item: Served;
  action: 'none' | 'create' | 'update' | 'recreate';
  live?: KubeObject;
  /** What to send. */
  object: KubeObject;
  /** The object as it would be, if a dry run has shown that. */
  result?: KubeObject;
  /** The fields that it would change. */
  fields: string[];
  /** Present when the object is taken over from another tool. */
  managedFields?: ManagedFields[];
  /** Present for a Namespace that another addon owns. Each sharer applies under a name of its own. */
  fieldManager?: string;
}

/** Decides by dry runs, and writes nothing. Throws a `Fault`, or the `ApiError` of a dry run. */
export async function inspect(context: Inspection, item: Served, entry?: Entry, live?: KubeObject): Promise<Change> {
  const { site, purpose } = context;
  const change: Change = { item, action: 'none', live, object: item.object, fields: [] };
  if (!live) {
    const ended = pastOutcome(item, entry);
    if (ended === 'Complete' || (ended && purpose === 'repair')) return change;
    const result =
      purpose === 'apply' ? await serverSideApply(site, item.resource, item.object, { dryRun: true }) : undefined;
    return { ...change, action: 'create', result };
  }

  const owner = live.metadata.labels?.[OWNER_LABEL];
  if (owner !== undefined && owner !== site.owner) return share(context, change, owner);
  if (groupKindOf(item.ref) === CRD) {
    if (context.keepDefinitions && owner !== undefined) return change;
    assertNothingStranded(item.object, live);
  }
  if (purpose === 'repair' && jobDigest(item) !== undefined && jobOutcome(live)) return change;
  return compare(context, { ...change, live }, entry);
}

type Existing = Change & { live: KubeObject };

async function compare(context: Inspection, base: Existing, entry?: Entry): Promise<Change> {
  const { site, purpose } = context;
  const { item, live } = base;
  const foreign = isForeign(site, live, entry);
  const adoption = foreign ? site.policy.adoption : 'Always';
  if (adoption === 'Never') throw adoptionRefused(item, 'spec.adoption is Never');

  const object = forUpdate(context, base);
  const applied = await serverSideApply(site, item.resource, object, { dryRun: true }).catch(async (error: unknown) => {
    if (hasCode(error, 422) && (await isImmutableChange(site, item, error))) return error;
    throw error;
  });
  if (applied instanceof ApiError) return recreate(context, base, applied, adoption);

  const update: Change = { ...base, action: 'update', object, result: applied, fields: changedFields(live, applied) };
  if (foreign || entry?.kept) {
    const { managedFields, stripped } = planTakeover(live, applied);
    if (adoption === 'IfUnchanged') await assertUnchanged(site, base, { applied, stripped });
    return { ...update, managedFields };
  }
  if (purpose === 'repair') return update.fields.length > 0 ? update : base;
  if (jobDigest(item) !== undefined && jobOutcome(live) === 'Failed') return { ...base, action: 'recreate' };
  return update.fields.length > 0 || !isDeepStrictEqual(ownFields(live), ownFields(applied)) ? update : base;
}

function isForeign(site: Site, live: KubeObject, entry: Entry | undefined): boolean {
  return live.metadata.labels?.[OWNER_LABEL] === undefined && !entry?.written && !entry?.kept && !isOwnHook(site, live);
}

/** The preconditions keep the write from reaching a namesake, or from undoing a newer change to an ignored field. */
function forUpdate({ site, purpose }: Inspection, { item, live }: Existing): KubeObject {
  const pointers = ignoredPaths(site.policy.drift.ignore, item.ref);
  const wanted = withLiveValues(item.object, live, pointers, purpose === 'repair');
  const { uid, resourceVersion } = live.metadata;
  return { ...wanted, metadata: { ...wanted.metadata, uid, ...(pointers.length > 0 && { resourceVersion }) } };
}

function recreate({ site, secrets }: Inspection, base: Existing, error: ApiError, adoption: string): Change {
  const { item, live } = base;
  const fields = causesOf(error).map(({ field = '' }) => field);
  if (adoption === 'IfUnchanged') throw wouldChange(item, fields);
  if (site.policy.upgrade.recreate && !isPrecious(live)) return { ...base, action: 'recreate', fields };
  throw immutable(explain(error, item.ref, secrets), live);
}

async function share({ site, purpose }: Inspection, change: Change, owner: string): Promise<Change> {
  const { item, live } = change;
  if (groupKindOf(item.ref) !== 'Namespace') {
    const advice = `Remove it from one of the two, or remove its label ${OWNER_LABEL} if that addon is gone`;
    throw refusal('OwnershipConflict', `${describe(item.ref)} belongs to the addon ${owner}. ${advice}.`);
  }
  if (purpose === 'repair' || !live) return change;
  const { [OWNER_LABEL]: own, ...labels } = item.object.metadata.labels ?? {};
  const object = { ...item.object, metadata: { ...item.object.metadata, labels } };
  const fieldManager = `${FIELD_MANAGER}:${site.owner}`;
  const fields = changedFields(
    live,
    await serverSideApply(site, item.resource, object, { dryRun: true, fieldManager }),
  );
  return { ...change, action: fields.length > 0 ? 'update' : 'none', object, fields, fieldManager };
}

/** An update that is invalid, of a manifest that is valid as a new object. So a typo never leads to a deletion. */
async function isImmutableChange(site: Site, item: Served, error: ApiError): Promise<boolean> {
  if (!isMalformed(error)) return false;
  try {
    await validateAsNew(site, item.resource, item.object);
    return true;
  } catch (second) {
    if (!hasCode(second, 422)) throw second;
    // A fixed address or port collides with the very object that it is to replace.
    if (
      causesOf(second).length > 0 &&
      causesOf(second).every(({ message }) => message?.includes('already allocated'))
    ) {
      return !causesOf(error).some(({ message }) => message?.includes('already allocated'));
    }
    throw second;
  }
}

async function assertUnchanged(
  { client }: Site,
  { item, live }: Existing,
  { applied, stripped }: { applied: KubeObject; stripped: KubeObject },
): Promise<void> {
  let fields = changedBeyondMarks(live, applied);
  if (fields.length > 0) throw wouldChange(item, fields);
  fields = changedBeyondMarks(live, stripped);
  if (fields.length === 0) return;
  // Most of what an installer has and the manifest lacks are defaults, which the server puts back.
  const request = {
    method: 'PUT',
    path: pathOf(item.resource, item.ref),
    query: { dryRun: 'All' },
    body: stripped,
  } as const;
  try {
    fields = changedBeyondMarks(live, await client.request(request));
  } catch (error) {
    if (!hasCode(error, 422)) throw error;
  }
  if (fields.length > 0) throw wouldChange(item, fields);
}

function wouldChange(item: Item, fields: string[]): Fault {
  const advice = 'Make the manifest match, or set spec.adoption to Always';
  return adoptionRefused(item, `applying would change ${listFields(fields)}. ${advice}`);
}

function adoptionRefused({ ref }: Item, why: string): Fault {
  return refusal('AdoptionRefused', `${describe(ref)} exists and belongs to no addon, and ${why}.`);
}

function immutable({ message }: Fault, live: KubeObject): Fault {
  const advice = isPrecious(live)
    ? 'Fitout never recreates it, since that could lose data.'
    : 'Set spec.upgrade.recreate to have it deleted and made again.';
  return refusal('ImmutableField', `${message} ${advice}`);
}
