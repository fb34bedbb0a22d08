import { Fault, refusal } from '../../api/fault.js';
import { describe, groupKindOf, groupOf, idOf, isRecord, type KubeObject } from '../../api/object.js';
import { ApiError, hasCode, retryingConflicts } from '../../kube/errors.js';
import { faultFromApiError, isMalformed } from '../../kube/faults.js';
import { pathOf } from '../../kube/paths.js';
import type { InventoryEntry } from '../../records/ledger.js';
import { mapConcurrently } from '../target.js';
import { planChange, type ApplyContext, type Change, type ServedObject } from './change.js';
import type { DesiredObject, DesiredState } from './desired.js';
import { BINDINGS, CLUSTER_ROLE, CRD, inStages, WEBHOOKS, WORKLOADS } from './order.js';
import { validateAsNew } from './requests.js';

/** An item without a change cannot be judged until earlier stages are written. It is inspected when its turn comes. */
export interface PreflightResult {
  item: DesiredObject;
  change?: Change;
}

/** Kinds in these groups come with the server, so waiting will not bring them. */
const BUILT_IN_GROUP =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

const HOOKS_MAY_MEND = ['ImmutableField', 'NotFound', 'StrandedObjects', 'WebhookFailed'];

/** Finds, before the first write, every reason that can be known why the revision could not be applied. */
export async function preflight(
  context: ApplyContext,
  plan: DesiredState,
  entries: Map<string, InventoryEntry>,
): Promise<PreflightResult[]> {
  const running = [...entries.values()].some((entry) => entry.settled);
  const pending = new Set<string>();
  const intents: PreflightResult[] = [];
  for (const stage of inStages(plan.items, (item) => item.ref)) {
    const judged = await mapConcurrently(stage, async (item): Promise<PreflightResult> => {
      if (!isServed(item)) {
        if (!mayDefineKind(plan, item, running, context.beforeHooks)) throw unknownKind(item);
        return { item };
      }
      try {
        return { item, change: await readAndPlanChange(context, item, entries.get(idOf(item.ref))) };
      } catch (error) {
        if (pending.size > 0 && isOwnBackendDown(plan, item, error)) return { item };
        if (error instanceof ApiError && (await dependsOnPending(context, item, error, pending))) return { item };
        const fault = faultOf(error, item, context.secrets);
        if (context.beforeHooks && fault instanceof Fault && HOOKS_MAY_MEND.includes(fault.reason)) return { item };
        throw fault;
      }
    });
    for (const { item, change } of judged) if (change?.action !== 'none') pending.add(idOf(item.ref));
    intents.push(...judged);
  }
  return intents;
}

export function isServed(item: DesiredObject): item is ServedObject {
  return item.resource !== undefined;
}

export function readAndPlanChange(
  context: ApplyContext,
  item: ServedObject,
  entry: InventoryEntry | undefined,
): Promise<Change> {
  return retryingConflicts(async () =>
    planChange(context, item, entry, await context.target.client.get(pathOf(item.resource, item.ref))),
  );
}

export function unknownKind({ ref }: DesiredObject): Fault {
  const advice = 'Check the apiVersion, or install its CRD first with spec.dependsOn';
  return refusal(
    'UnknownKind',
    `${describe(ref)}: the cluster does not serve ${ref.kind} in ${ref.apiVersion}. ${advice}.`,
  );
}

/** Names the object and, if the manifest is at fault, the place that it came from. */
export function faultOf(error: unknown, item: DesiredObject, secrets: string[]): unknown {
  if (!(error instanceof ApiError)) return error;
  if (error.code === 404 && !error.status.details?.kind) return unknownKind(item);
  const fault = faultFromApiError(error, item.ref, secrets);
  return fault.faultClass === 'invalid' && item.origin
    ? new Fault('invalid', fault.reason, `${fault.message} See ${item.origin}.`)
    : fault;
}

/** The addon's own webhook cannot be called. Refusing for that would also refuse the workload that mends it. */
function isOwnBackendDown({ items }: DesiredState, item: DesiredObject, error: unknown): boolean {
  if (!(error instanceof ApiError) || error.code < 500 || isMalformed(error)) return false;
  const { message = '' } = error.status;
  if (item.definedBy && message.includes('conversion webhook')) return true;
  const [, failed] = /failed calling webhook "([^"]+)"/.exec(message) ?? [];
  const hooks = items.flatMap(({ ref, object }) => (WEBHOOKS.includes(groupKindOf(ref)) ? object.webhooks : []));
  return failed !== undefined && hooks.some((hook) => isRecord(hook) && hook.name === failed);
}

/** Whether the dry run failed only because something else in the revision is not written yet. */
async function dependsOnPending(
  context: ApplyContext,
  item: ServedObject,
  error: ApiError,
  pending: Set<string>,
): Promise<boolean> {
  if (item.definedBy && pending.has(`${CRD}//${item.definedBy}`)) return true;
  if (error.code === 404 && error.status.details?.kind === 'namespaces') {
    const namespace = item.ref.namespace ?? '';
    if (!pending.has(`Namespace//${namespace}`) && namespace !== context.targetNamespace) return false;
    // Validation comes after the namespace is looked up, so a namespace that every cluster has stands in.
    const standIn = { ...item.object, metadata: { ...item.object.metadata, namespace: 'default' } };
    await validateAsNew(context.target, item.resource, standIn).catch((second: unknown) => {
      if (!(second instanceof ApiError) || isMalformed(second)) throw faultOf(second, item, context.secrets);
    });
    return true;
  }
  if (!hasCode(error, 403, 404)) return false;
  // Admission looks up a binding's role and a pod's ServiceAccount.
  const kind = groupKindOf(item.ref);
  if (kind === 'Pod') return error.status.message?.includes(' is forbidden: User ') === false && pending.size > 0;
  const { roleRef } = item.object;
  if (!BINDINGS.includes(kind) || !isRecord(roleRef)) return false;
  const namespace = roleRef.kind === 'Role' ? item.ref.namespace : undefined;
  const role = { apiVersion: item.ref.apiVersion, kind: String(roleRef.kind), namespace, name: String(roleRef.name) };
  return pending.has(idOf(role));
}

/**
 * Some operators register their CRDs when they start, so their resources can only follow them. A running addon is not
 * changed on that hope unless its own RBAC allows it to come true.
 */
function mayDefineKind(
  { items }: DesiredState,
  { ref }: DesiredObject,
  running: boolean,
  beforeHooks = false,
): boolean {
  if (BUILT_IN_GROUP.test(groupOf(ref.apiVersion))) return false;
  if (beforeHooks) return true;
  const objects = items.map(({ object }) => object);
  return objects.some((object) => WORKLOADS.includes(groupKindOf(object))) && (!running || objects.some(grantsCrds));
}

function grantsCrds(object: KubeObject): boolean {
  if (isRecord(object.roleRef)) return object.roleRef.name === 'cluster-admin';
  const has = (list: unknown, ...words: string[]) =>
    Array.isArray(list) && [...words, '*'].some((word) => list.includes(word));
  const rules =
    groupKindOf(object) === CLUSTER_ROLE && Array.isArray(object.rules) ? object.rules.filter(isRecord) : [];
  return rules.some(
    ({ resources, verbs }) => has(resources, 'customresourcedefinitions') && has(verbs, 'create', 'patch'),
  );
}
