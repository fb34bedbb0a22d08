// The types of a rollout: what a set stores, what it reads from the fleet, and what the planner takes and returns.
import type { AddonSetSpec, ClusterFailure, SetPhase, Wave } from '../api/addon-set.js';
import type { Problem } from '../api/fault.js';
import type { Move, SetPlan } from '../api/set-activities.js';

/** The part of a set's spec that rolls out in waves. */
export type Template = Pick<AddonSetSpec, 'template' | 'overrides'>;

/** A set's revisions and its rollout. Each cluster's own revisions are in its member's `Stamp`. */
export interface SetRecord {
  /** By revision id. */
  revisions: Record<string, StoredRevision>;
  /** The latest rollout, finished or not. */
  rollout?: Rollout;
}

/** The clusters that a set knows, by name. After a restore, they say what is still to arrive. */
export interface Inventory {
  /** The clusters that match, and those that did and still have a member. */
  clusters: string[];
  /** Those of them that have a member. */
  withMember: string[];
}

export interface StoredRevision {
  version: string;
  /** The number of the revision's first rollout. */
  rollout: number;
  /** The digest of its template, which is stored in a Secret of its own. */
  template: string;
  /** The snapshot's name for each `Kind/name` that the template refers to. `null` for a missing optional object. */
  data: Record<string, string | null>;
  /** A rollout of this revision has completed, and was not undone. */
  proven?: boolean;
}

/** One pass of a revision through the waves. rollout.ts describes its states. */
export interface Rollout {
  /** Counts the set's rollouts. It is never used twice, whereas a revision may be rolled out again. */
  number: number;
  /** The number of the first in an unbroken series of rollouts of this revision. A rollback undoes the whole series. */
  since: number;
  revision: string;
  /** The last revision that had completed when this rollout began. */
  base?: string;
  state: 'Progressing' | 'Complete' | 'Halted' | 'RollingBack' | 'RolledBack';
  /** Counts `retry` commands. A failed member that was written at a lower count is written again. */
  attempt: number;
  /** The names of the waves that have passed, soak and probation included. */
  cleared: string[];
  /** The wave that is soaking, and since when. */
  soak?: { wave: string; since: number };
  /**
   * Why the rollout halted or is being undone. `wave` is the one that failed. `from` is the first wave to roll back;
   * without it, all are rolled back.
   */
  stop?: Problem & { wave?: string; from?: string; failures: ClusterFailure[] };
}

/** What the planner reads from a TargetCluster. */
export interface Cluster {
  name: string;
  labels: Record<string, string>;
  values: Record<string, unknown>;
  /** Present while the TargetCluster's Ready condition is false. */
  outage?: Problem & { since: number };
}

/** The annotations that say which revision a member has. The set writes them in the same request as the spec. */
export interface Stamp {
  revision: string;
  /** The revision that a rollback returns the member to. */
  previous?: string;
  /** The number of the rollout that wrote the member, or 0 if it was created outside a wave, for a new cluster. */
  rollout: number;
  /** The rollout's `attempt` at the time. */
  attempt: number;
  /** When the member was written, in milliseconds since the epoch. */
  at: number;
}

/** What the planner reads from an Addon in the set's namespace, which may or may not be a member. */
export interface AddonSummary {
  name: string;
  /** The name of the set that owns it, if any. */
  set?: string;
  cluster?: string;
  wave?: string;
  stamp?: Stamp;
  specDigest: string;
  deleting: boolean;
  /** Its `deletionPolicy` is Orphan. */
  orphansOnDelete: boolean;
  /** Its status in one word. It is `pending` until the workflow has seen the current generation and any request. */
  standing: 'ready' | 'failed' | 'unreachable' | 'pending';
  /** Its workflow has not read it yet, or cannot find or use its ledger or what it refers to. */
  lacksInputs: boolean;
  /** The reason and message of its status. */
  problem: Problem;
  /** Present while its revision is on probation. */
  probation?: { restarted: boolean };
  /** The Degraded condition's message, while that is true. An addon that flaps stays Degraded while it is Ready. */
  degraded?: string;
  /** For an unreachable Addon: when it lost its cluster, or when the set last wrote it if that is later. */
  unreachableSince?: number;
  /** It has workloads, but none of them wants a pod. */
  wantsNoPods: boolean;
}

export interface Fleet {
  /** Every TargetCluster in the namespace. */
  clusters: Cluster[];
  /** Every Addon in the namespace, by name. */
  addons: ReadonlyMap<string, AddonSummary>;
}

/** What is known of a set even if its spec cannot be read. */
export interface SetMetadata {
  generation: number;
  workflowId: string;
  deleting: boolean;
}

/** Everything that a set's next step is decided from. */
export interface PlanInput {
  name: string;
  namespace: string;
  spec: AddonSetSpec;
  record: SetRecord;
  fleet: Fleet;
  /** As last stored. Absent until the set has first been planned, and in a record of 0.1.0. */
  inventory?: Inventory;
  /** The approved revision for each wave's name. */
  approvals: Record<string, string | undefined>;
  /** Why the spec cannot become a revision. The rollout under way may still halt or be undone, but not advance. */
  invalid?: Problem;
  /** The clusters whose members could not be written lately. They hold up their wave, but take no slot in it. */
  refused: ClusterFailure[];
  now: number;
  /** When the next maintenance window opens, or `now` if one is open. */
  opensAt: number;
  /** Describes the spec that a revision gives a cluster's member, or says why that spec cannot be built. */
  desiredSpec(revision: string, cluster: Cluster): { digest: string; pinned: boolean } | Problem;
}

/** A cluster that the set selects, and how far the rollout has come on it. */
export interface RolloutTarget {
  cluster: Cluster;
  wave: Wave;
  /** The name that the cluster's member has, or will have. */
  addon: string;
  /** Absent if no Addon has that name, or the one that has it is not this set's. */
  member?: AddonSummary;
  /** An override sets the cluster's version. */
  pinned: boolean;
  /** An `outdated` member has to be written, an `updating` one is not Ready yet, and an `updated` one is Ready. */
  state: 'outdated' | 'updating' | 'updated' | 'failed' | 'unreachable';
  problem?: Problem;
  unreachableSince?: number;
  /** This rollout has written its revision to the member. */
  written: boolean;
  /**
   * The revision gives the cluster the same spec as a completed revision did. It needs no write, and its health says
   * nothing about the new revision.
   */
  unchanged: boolean;
}

/** What to report, write and wait for while the rollout's record stays as it is. */
export interface NextAction extends Problem {
  phase: SetPhase;
  wave?: string;
  moves: Move[];
  timer?: SetPlan['timer'];
  /** The names of the waves whose clusters may get the rollout's revision. */
  openWaves?: string[];
}

/** Either a change to the rollout, after which the planner runs again, or the action to take. */
export type Decision = { rollout: Rollout } | NextAction;
