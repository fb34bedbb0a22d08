import { backoff } from '../../api/duration.js';
import type { PodSettings } from './annotations.js';
import type { Container } from './objects.js';

const FIRST_BACKOFF_MS = 10_000;
const MAX_BACKOFF_MS = 5 * 60_000;
/** The kubelet resets a container's back-off once it has run for this long. */
const BACKOFF_RESET_MS = 10 * 60_000;
/** An exit shows as `terminated` for this long, since the kubelet polls its runtime once a second. */
const EXIT_SHOWN_MS = 1000;
/**
 * Without a readiness probe, an exit shows as `terminated` for this long. Nothing prompts a real kubelet to report the
 * back-off before its next sync, some ten seconds later, which is often just before the second restart.
 */
const UNPROBED_EXIT_SHOWN_MS = 9500;
/** A `crashing` image begins with this many restarts, so that its crash loop shows without a wait. */
const HEAD_START_RESTARTS = 3;

/** A container, with what its image and its pod's annotations ask of it. */
export interface ContainerPlan extends Container {
  role: 'init' | 'sidecar' | 'regular';
  restartPolicy: string;
  settings: PodSettings;
}

/** Times are in milliseconds since the epoch. */
export interface Exit {
  exitCode: number;
  reason: string;
  startedAt: number;
  finishedAt: number;
}

/** A container's latest run, as the container runtime would know it. */
export interface ContainerRun {
  startedAt: number;
  restartCount: number;
  /** Exits since the back-off was last reset. */
  failures: number;
  /** Set once this run has ended. */
  exit?: Exit;
  /** How the run before this one ended. */
  previousExit?: Exit;
}

/** Starts a container for the first time. Returns `undefined` if its image cannot be pulled. */
export function startContainer(plan: ContainerPlan, now: number): ContainerRun | undefined {
  if (plan.image.includes('unpullable')) return undefined;
  const restartCount = hasHeadStart(plan) ? HEAD_START_RESTARTS : 0;
  return advanceContainer(plan, { startedAt: now, restartCount, failures: restartCount }, now);
}

/**
 * Makes the exit or restart that is due. It is dated `now` even if it is overdue, so that a busy machine makes a run
 * longer and never skips one.
 */
export function advanceContainer(plan: ContainerPlan, run: ContainerRun, now: number): ContainerRun {
  if (run.exit) {
    if (now < restartTime(plan, run)) return run;
    const next = { startedAt: now, restartCount: run.restartCount + 1, failures: run.failures, previousExit: run.exit };
    return advanceContainer(plan, next, now);
  }
  const crashAt = crashTime(plan, run);
  if (crashAt === Infinity) return plan.restartPolicy === 'Always' ? run : stopContainer(run, 0, now);
  if (now < crashAt) return run;
  const { crashReason = 'Error' } = plan.settings;
  const { startedAt } = run;
  return {
    ...run,
    failures: now - startedAt > BACKOFF_RESET_MS ? 1 : run.failures + 1,
    exit: { exitCode: crashReason === 'OOMKilled' ? 137 : 1, reason: crashReason, startedAt, finishedAt: now },
  };
}

/** Ends a run with the given code, unless it has ended already. */
export function stopContainer(run: ContainerRun, exitCode: number, now: number): ContainerRun {
  const reason = exitCode === 0 ? 'Completed' : 'Error';
  return { ...run, exit: run.exit ?? { exitCode, reason, startedAt: run.startedAt, finishedAt: now } };
}

/** When the container's status next changes, or Infinity if it never does. */
export function nextChange(plan: ContainerPlan, run: ContainerRun, now: number): number {
  const times = run.exit
    ? [backOffTime(plan, run), restartTime(plan, run)]
    : [readyTime(plan, run), crashTime(plan, run)];
  return Math.min(...times.filter((time) => time > now));
}

export function willRestart({ restartPolicy }: ContainerPlan, { exitCode }: Exit): boolean {
  return restartPolicy === 'Always' || (restartPolicy === 'OnFailure' && exitCode !== 0);
}

export function readyTime({ settings }: ContainerPlan, run: ContainerRun): number {
  return run.startedAt + (settings.readyDelay ?? 0);
}

/** When a container that has exited begins to show CrashLoopBackOff, or Infinity if it does not. */
export function backOffTime(plan: ContainerPlan, run: ContainerRun): number {
  if (!run.exit || !willRestart(plan, run.exit)) return Infinity;
  if (hasHeadStart(plan) && !run.previousExit) return run.exit.finishedAt;
  // A ready delay stands for a readiness probe, and a restart delay asks for a quicker loop than a real one.
  const isPrompt = plan.settings.readyDelay !== undefined || plan.settings.restartDelay !== undefined;
  return run.exit.finishedAt + (isPrompt ? EXIT_SHOWN_MS : UNPROBED_EXIT_SHOWN_MS);
}

/** The time from an exit to the restart. The first restart has no back-off; it then doubles from 10 s to 5 minutes. */
export function restartDelay({ settings }: ContainerPlan, { failures }: ContainerRun): number {
  return (
    settings.restartDelay ?? (failures <= 1 ? EXIT_SHOWN_MS : backoff(failures - 1, FIRST_BACKOFF_MS, MAX_BACKOFF_MS))
  );
}

function restartTime(plan: ContainerPlan, run: ContainerRun): number {
  if (!run.exit || !willRestart(plan, run.exit)) return Infinity;
  // A container that exits at once would restart in a busy loop if there were no minimum.
  return Math.max(run.exit.finishedAt + Math.max(restartDelay(plan, run), 1), run.startedAt + 100);
}

function crashTime({ settings }: ContainerPlan, run: ContainerRun): number {
  const { crashAfter = Infinity, crashes = Infinity } = settings;
  return run.restartCount < crashes ? run.startedAt + crashAfter : Infinity;
}

function hasHeadStart({ image, restartPolicy, settings }: ContainerPlan): boolean {
  const plainPreset =
    settings.crashAfter === 0 && settings.crashes === undefined && settings.restartDelay === undefined;
  return image.includes('crashing') && restartPolicy !== 'Never' && plainPreset;
}
