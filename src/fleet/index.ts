// Rolls an AddonSet out across its clusters. A set never touches a target cluster: it writes one Addon for each, called
// a member, and reads the members' status. The activities in activities/sets/ call this code and make the writes.
//
// A rollout, in the order in which to read it:
//   revision.ts  A changed template, ConfigMap or Secret becomes a new revision, and a rollout of it begins.
//   plan.ts      `planNextStep` is the pure planner. It dispatches on the rollout's state.
//   targets.ts   Each matching cluster gets a wave and a state: outdated, updating, updated, failed or unreachable.
//   waves.ts     Wave by wave: approval, maintenance window, updates, soak and probation. Too many failures stop it.
//   rollback.ts  A rollout that is undone returns each cluster to the revision that it had.
//   rollout.ts   The rollout's states, and what the commands `retry` and `rollback` do to them.
//   status.ts    The plan becomes the set's status.
//
// model.ts has the types. store.ts keeps the set's record and templates in Secrets, whose formats are in schemas.ts.
// snapshots.ts keeps immutable copies of the data that templates refer to. inventory.ts lists the clusters that a set
// knows, from which restore.ts works out what a restored set must wait for. The other files build and read members,
// match labels and parse windows.
export { inventoryOf } from './inventory.js';
export { memberSpec, pinnedVersionOf, referenceKey, referencePatternsOf, type Reference } from './member-spec.js';
export { summarizeAddon, summarizeCluster, nextStamp, owningSetOf, specDigestOf, stampedAddon } from './members.js';
export type { AddonSummary, Cluster, PlanInput, SetMetadata, SetRecord, Template } from './model.js';
export { planNextStep } from './plan.js';
export { awaitedObjects, restoringPlan, RESTORED_ANNOTATION, RESTORING } from './restore.js';
export { referencesOf, templateOf, withClusterData, withCurrentRevision, withoutUnusedRevisions } from './revision.js';
export { applyCommand, beginRollout } from './rollout.js';
export { matchesSelector, wavesOf } from './selection.js';
export { Snapshots, type SetKey } from './snapshots.js';
export { unplannableStatus } from './status.js';
export { SetStore, templateCache } from './store.js';
export { membersOf } from './targets.js';
export { nextOpening } from './windows.js';
