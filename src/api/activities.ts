// What passes between the workflow and its activities, and so is stored in workflow history: names, digests and
// vetted messages. Manifests, values and credentials have no place here.
import type { FaultClass, Problem } from './fault.js';
import type { Health } from './health.js';
import type { AddonRef } from './names.js';
import type { Conclusion, Progress } from './progress.js';
import type { SpecEdit } from './signals.js';
import type { AddonStatus } from './status.js';

/** The spec's policies, with times in milliseconds. */
export interface Settings {
  maxRetries: number;
  retryInterval: number;
  maxRetryInterval: number;
  healthTimeout: number;
  healthInterval: number;
  degradedAfter: number;
  /** Absent if the spec gives none, or a worker of 0.1.0 read it. */
  probation?: number;
  rollback: boolean;
}

export interface LedgerSummary extends Progress {
  /** Whether the target may hold objects that the current revision lacks. */
  leftovers: boolean;
  kept: string[];
}

/** What the management cluster says about one addon. */
export interface ObservedState {
  uid: string;
  generation: number;
  deleting: boolean;
  suspend: boolean;
  cluster?: string;
  version: string;
  settings: Settings;
  /** Of the inputs. Absent if and only if `invalid` is present. */
  digest?: string;
  invalid?: Problem;
  /** A digest of the fields that can turn a refusal into a success, such as `adoption`. */
  permissions: string;
  /** Changes with the source's credentials. That is no upgrade, but may be the end of a failure to fetch. */
  credentials?: string;
  /** The dependency that is not Ready or, during deletion, the dependant that is still there. */
  waitingFor?: Problem;
  signalWrites: boolean;
  ledger: LedgerSummary;
}

export interface Drift {
  /** As `describe` gives it. */
  object: string;
  /** What differs: field paths and who changed them, never values. */
  detail: string;
  /** `Left` when repairs are off or paused. */
  action: 'Repaired' | 'Refused' | 'Left';
}

export interface ApplyResult {
  ledger: LedgerSummary;
  health: Health;
}

export interface CheckResult {
  health: Health;
  drift: Drift[];
}

export interface PeriodicCheckResult extends CheckResult {
  facts: ObservedState;
  resourceVersion?: string;
}

/** Becomes a Kubernetes event. */
export interface EventRecord extends Problem {
  type: 'Normal' | 'Warning';
  at: number;
}

/** Refusals and outages are values, because the workflow owns the backoff. */
export type Outcome<T> = { value: T } | { fault: Problem & { faultClass: FaultClass } };

/** The reason of the outage that an activity returns when what it was asked to do is out of date. */
export const SUPERSEDED = 'Superseded';
/** The reason of the outage that a removal returns while deleted objects wait for their finalizers. */
export const REMOVING = 'Removing';
/** The reason of the outage that a step returns while one of a chart's hooks is running. */
export const HOOK_RUNNING = 'HookRunning';

/** The management cluster refused a read. That stops a change as invalid inputs do, but is no verdict on them. */
export const INPUTS_UNREADABLE = 'InputsUnreadable';

/** One incarnation of a resource. An activity does nothing for a namesake. */
export interface AddonIdentity extends AddonRef {
  uid: string;
  /** Its TargetCluster, by which a worker shares out its activities. */
  cluster?: string;
}

/** Quick, and on the management cluster only, so they run as local activities. */
export interface LocalActivities {
  /** Adds the finalizer. `null` if the resource is gone. */
  readAddon(ref: AddonRef): Promise<Outcome<ObservedState | null>>;
  recordConclusion(addon: AddonIdentity, conclusion: Conclusion): Promise<Outcome<LedgerSummary>>;
  /** Returns the version of the resource that has this status, if its kind can vouch for one. */
  reportStatus(addon: AddonIdentity, status: AddonStatus, notices: EventRecord[]): Promise<Outcome<string | null>>;
  /** Deletes the records of a resource that went without an uninstall. It does not touch the target. */
  forgetAddon(ref: AddonRef): Promise<Outcome<null>>;
}

export interface RemoteActivities {
  /** Not local, since a local activity can run again after a later one, and that would undo the later edit. */
  editSpec(addon: AddonIdentity, edit: SpecEdit): Promise<Outcome<null>>;
  /**
   * Renders the inputs with this digest, unless a stored revision serves, then runs preflight and applies.
   * `onReplace` is recorded just before the first write, and not at all if preflight refuses the revision.
   */
  applyInputs(addon: AddonIdentity, digest: string, onReplace?: Conclusion): Promise<Outcome<ApplyResult>>;
  restoreRevision(addon: AddonIdentity, revision: number, onReplace?: Conclusion): Promise<Outcome<ApplyResult>>;
  /** Judges what is installed and repairs it, except for the objects to `leave`. */
  checkHealth(addon: AddonIdentity, leave: string[]): Promise<Outcome<CheckResult>>;
  /** `readAddon` and `checkHealth` in one, which halves the cost of an addon at rest. */
  checkUp(addon: AddonIdentity, leave: string[]): Promise<Outcome<PeriodicCheckResult>>;
  /** Removes what the current revision lacks, if it is healthy. */
  prune(addon: AddonIdentity): Promise<Outcome<LedgerSummary>>;
  /** Removes what a first install created, if it never finished. */
  withdraw(addon: AddonIdentity): Promise<Outcome<LedgerSummary>>;
  /** Removes or orphans everything, then releases the finalizer. */
  uninstall(addon: AddonIdentity): Promise<Outcome<null>>;
}
