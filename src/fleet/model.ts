import type { AddonSetSpec, ClusterFailure } from '../api/addon-set.js';
import type { Problem } from '../api/fault.js';

/** The part of a set's spec that rolls out in waves. */
export type Template = Pick<AddonSetSpec, 'template' | 'overrides'>;

export interface StoredRevision {
  version: string;
  /** The number of its first rollout. */
  rollout: number;
  /** The digest of its template, which is stored apart. */
  template: string;
  /** From `Kind/name` to the snapshot's name, or to `null` for an optional object that did not exist. */
  data: Record<string, string | null>;
  /** A rollout of it has completed, and was not undone. */
  proven?: boolean;
}

/** One pass of a revision through the waves. */
export interface Rollout {
  /** Never used twice, whereas a revision may be rolled out again. */
  number: number;
  /** The first of the rollouts, one after another, of this revision. A rollback undoes them all. */
  since: number;
  revision: string;
  /** The last completed revision when this began. */
  base?: string;
  state: 'Progressing' | 'Complete' | 'Halted' | 'RollingBack' | 'RolledBack';
  /** Raised by `retry`, which gives each failed Addon one more try. */
  attempt: number;
  /** The waves that have passed, soak included. */
  cleared: string[];
  soak?: { wave: string; since: number };
  /** Why it stopped. `from` is the first wave to return; without it, all are. */
  stop?: Problem & { wave?: string; from?: string; failures: ClusterFailure[] };
}

/** What a set remembers. What each cluster has, and had, is on its Addon, so this does not grow with the fleet. */
export interface SetRecord {
  revisions: Record<string, StoredRevision>;
  rollout?: Rollout;
}

export interface Cluster {
  name: string;
  labels: Record<string, string>;
  values: Record<string, unknown>;
  outage?: Problem & { since: number };
}

/** What the set wrote on an Addon, in the same request as its spec. */
export interface Stamp {
  revision: string;
  /** What a rollback returns it to. */
  previous?: string;
  /** The rollout that wrote it, or 0. */
  rollout: number;
  attempt: number;
  at: number;
}

/** What a set needs to know of an Addon in its namespace. */
export interface Child {
  name: string;
  /** The name of the set that owns it, if any. */
  set?: string;
  cluster?: string;
  wave?: string;
  stamp?: Stamp;
  specDigest: string;
  deleting: boolean;
  orphans: boolean;
  /** Of its current generation, and with no request waiting. */
  standing: 'ready' | 'failed' | 'unreachable' | 'pending';
  problem: Problem;
  /** Its revision has turned healthy and has not passed yet. */
  probation?: { restarted: boolean };
  /** Why it is Degraded. An addon that flaps is Degraded in its Ready moments too. */
  degraded?: string;
  /** When its cluster was last heard of, if it is unreachable. */
  lostAt?: number;
  /** It has workloads, but none of them wants a pod. */
  podless: boolean;
}

export interface Fleet {
  clusters: Cluster[];
  /** Every Addon in the namespace, by name. */
  addons: ReadonlyMap<string, Child>;
}
