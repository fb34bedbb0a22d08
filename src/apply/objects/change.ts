import { isDeepStrictEqual } from 'node:util';
import { refusal, type Fault } from '../../api/fault.js';
import { FIELD_MANAGER, OWNER_LABEL } from '../../api/names.js';
import { describe, groupKindOf, type KubeObject, type ManagedFields } from '../../api/object.js';
import { jobOutcome } from '../../health/rules/jobs.js';
import { ApiError, hasCode } from '../../kube/errors.js';
import { causesOf, faultFromApiError, isMalformed } from '../../kube/faults.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import type { InventoryEntry } from '../../records/ledger.js';
import { isOwnHook } from '../hooks/objects.js';
import type { ApplyTarget } from '../target.js';
import { assertNothingStranded } from './crds.js';
import type { DesiredObject } from './desired.js';
import { changedBeyondMarks, changedFields, listFields } from './difference.js';
import { ignoredPaths, withLiveValues } from './ignore.js';
import { jobDigest, pastOutcome } from './jobs.js';
import { isProtected } from './keep.js';
import { CRD } from './order.js';
import { ownFields, planTakeover } from './ownership.js';
import { serverSideApply, validateAsNew } from './requests.js';

export type ServedObject = DesiredObject & { resource: Resource };

export interface ApplyContext {
  target: ApplyTarget;
  /** A repair puts back what was applied before. It starts nothing new, such as a failed Job's next run. */
  purpose: 'apply' | 'repair';
  /** After a rollback the CRDs that exist are left alone, since stored objects may need their newer versions. */
  keepCrds: boolean;
  /** Hooks have still to run, and they may define a kind, make a namespace or delete what cannot be changed. */
  beforeHooks?: boolean;
  targetNamespace: string;
  secrets: string[];
}

/** What writing one object would take. */
export interface Change {
  item: ServedObject;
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
export async function planChange(
  context: ApplyContext,
  item: ServedObject,
  entry?: InventoryEntry,
  live?: KubeObject,
): Promise<Change> {
  const { target, purpose } = context;
  const change: Change = { item, action: 'none', live, object: item.object, fields: [] };
  if (!live) {
    const ended = pastOutcome(item, entry);
    if (ended === 'Complete' || (ended && purpose === 'repair')) return change;
    const result =
      purpose === 'apply' ? await serverSideApply(target, item.resource, item.object, { dryRun: true }) : undefined;
    return { ...change, action: 'create', result };
  }

  const owner = live.metadata.labels?.[OWNER_LABEL];
  if (owner !== undefined && owner !== target.owner) return share(context, change, owner);
  if (groupKindOf(item.ref) === CRD) {
    if (context.keepCrds && owner !== undefined) return change;
    assertNothingStranded(item.object, live);
  }
  if (purpose === 'repair' && jobDigest(item) !== undefined && jobOutcome(live)) return change;
  return compare(context, { ...change, live }, entry);
}

type Existing = Change & { live: KubeObject };

async function compare(context: ApplyContext, base: Existing, entry?: InventoryEntry): Promise<Change> {
  const { target, purpose } = context;
  const { item, live } = base;
  const foreign = isForeign(target, live, entry);
  const adoption = foreign ? target.policy.adoption : 'Always';
  if (adoption === 'Never') throw adoptionRefused(item, 'spec.adoption is Never');

  const object = forUpdate(context, base);
  const applied = await serverSideApply(target, item.resource, object, { dryRun: true }).catch(
    async (error: unknown) => {
      if (hasCode(error, 422) && (await isImmutableChange(target, item, error))) return error;
      throw error;
    },
  );
  if (applied instanceof ApiError) return recreate(context, base, applied, adoption);

  const update: Change = { ...base, action: 'update', object, result: applied, fields: changedFields(live, applied) };
  if (foreign || entry?.kept) {
    const { managedFields, stripped } = planTakeover(live, applied);
    if (adoption === 'IfUnchanged') await assertUnchanged(target, base, { applied, stripped });
    return { ...update, managedFields };
  }
  if (purpose === 'repair') return update.fields.length > 0 ? update : base;
  if (jobDigest(item) !== undefined && jobOutcome(live) === 'Failed') return { ...base, action: 'recreate' };
  return update.fields.length > 0 || !isDeepStrictEqual(ownFields(live), ownFields(applied)) ? update : base;
}

function isForeign(target: ApplyTarget, live: KubeObject, entry: InventoryEntry | undefined): boolean {
  return (
    live.metadata.labels?.[OWNER_LABEL] === undefined && !entry?.written && !entry?.kept && !isOwnHook(target, live)
  );
}

/** The preconditions keep the write from reaching a namesake, or from undoing a newer change to an ignored field. */
function forUpdate({ target, purpose }: ApplyContext, { item, live }: Existing): KubeObject {
  const pointers = ignoredPaths(target.policy.drift.ignore, item.ref);
  const wanted = withLiveValues(item.object, live, pointers, purpose === 'repair');
  const { uid, resourceVersion } = live.metadata;
  return { ...wanted, metadata: { ...wanted.metadata, uid, ...(pointers.length > 0 && { resourceVersion }) } };
}

function recreate({ target, secrets }: ApplyContext, base: Existing, error: ApiError, adoption: string): Change {
  const { item, live } = base;
  const fields = causesOf(error).map(({ field = '' }) => field);
  if (adoption === 'IfUnchanged') throw wouldChange(item, fields);
  if (target.policy.upgrade.recreate && !isProtected(live)) return { ...base, action: 'recreate', fields };
  throw immutable(faultFromApiError(error, item.ref, secrets), live);
}

async function share({ target, purpose }: ApplyContext, change: Change, owner: string): Promise<Change> {
  const { item, live } = change;
  if (groupKindOf(item.ref) !== 'Namespace') {
    const advice = `Remove it from one of the two, or remove its label ${OWNER_LABEL} if that addon is gone`;
    throw refusal('OwnershipConflict', `${describe(item.ref)} belongs to the addon ${owner}. ${advice}.`);
  }
  if (purpose === 'repair' || !live) return change;
  const { [OWNER_LABEL]: own, ...labels } = item.object.metadata.labels ?? {};
  const object = { ...item.object, metadata: { ...item.object.metadata, labels } };
  const fieldManager = `${FIELD_MANAGER}:${target.owner}`;
  const fields = changedFields(
    live,
    await serverSideApply(target, item.resource, object, { dryRun: true, fieldManager }),
  );
  return { ...change, action: fields.length > 0 ? 'update' : 'none', object, fields, fieldManager };
}

/** An update that is invalid, of a manifest that is valid as a new object. So a typo never leads to a deletion. */
async function isImmutableChange(target: ApplyTarget, item: ServedObject, error: ApiError): Promise<boolean> {
  if (!isMalformed(error)) return false;
  try {
    await validateAsNew(target, item.resource, item.object);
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
  { client }: ApplyTarget,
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

function wouldChange(item: DesiredObject, fields: string[]): Fault {
  const advice = 'Make the manifest match, or set spec.adoption to Always';
  return adoptionRefused(item, `applying would change ${listFields(fields)}. ${advice}`);
}

function adoptionRefused({ ref }: DesiredObject, why: string): Fault {
  return refusal('AdoptionRefused', `${describe(ref)} exists and belongs to no addon, and ${why}.`);
}

function immutable({ message }: Fault, live: KubeObject): Fault {
  const advice = isProtected(live)
    ? 'Fitout never recreates it, since that could lose data.'
    : 'Set spec.upgrade.recreate to have it deleted and made again.';
  return refusal('ImmutableField', `${message} ${advice}`);
}
