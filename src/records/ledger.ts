import type { LedgerSummary } from '../api/activities.js';
import { describe, idOf, type ObjectRef } from '../api/object.js';
import { isOnProbation, type Conclusion, type Progress } from '../api/progress.js';
import type { HookRun } from './hook-runs.js';
import { applyConclusion } from './transitions.js';

export const LEDGER_FORMAT = 1;

/**
 * An object that the addon may have written. The entry is stored before the write. Prune and uninstall work from these.
 */
export interface InventoryEntry extends ObjectRef {
  origin: 'created' | 'adopted';
  /** The last revision that had it. */
  revision: number;
  /** A write is known to have reached the object, so it is the addon's even if someone removes the owner label. */
  written?: boolean;
  /**
   * The object has been part of a revision that passed. Until then, an adopted object is released and never deleted.
   */
  settled?: boolean;
  /** Prune left the object in place on purpose. The addon takes it back if a later revision has it. */
  kept?: boolean;
  /** For a Job: the digest of the spec that was run, and how the run ended if that was seen. */
  job?: { digest: string; outcome?: 'Complete' | 'Failed' };
}

/** Locates the Secrets that hold a revision's manifests. */
export interface RevisionRef {
  /** The digest of the stored content. */
  content: string;
  /** How many Secrets it is split across. */
  parts: number;
}

/** Everything about an addon that must outlast Temporal's database. */
export interface Ledger {
  format: typeof LEDGER_FORMAT;
  /** The uid of the addon's resource. A ledger with another uid belonged to an earlier resource of the same name. */
  uid: string;
  /** The uid of the target's `kube-system`, if the addon's identity may read it. */
  target?: string;
  /** The fencing token. Each attempt and each conclusion raises it, and an attempt that sees a higher one stops. */
  epoch: number;
  /** The highest revision number so far. Numbers are never reused. */
  lastRevision: number;
  progress: Progress;
  /** Where each revision's manifests are stored, by revision number. */
  shelves: Record<number, RevisionRef>;
  /** The inventory. */
  entries: InventoryEntry[];
  /** The highest `.Release.Revision` that a chart has been applied with. */
  lastRelease?: number;
  hooks?: HookRun;
}

export function emptyLedger(uid: string): Ledger {
  return {
    format: LEDGER_FORMAT,
    uid,
    epoch: 0,
    lastRevision: 0,
    progress: { revisions: [] },
    shelves: {},
    entries: [],
  };
}

/** The part of the ledger that the workflow gets. The inventory could be too large for workflow history. */
export function summarise(ledger: Ledger): LedgerSummary {
  const kept = ledger.entries.filter((entry) => entry.kept).map(describe);
  return { ...ledger.progress, leftovers: entriesToPrune(ledger).length > 0, kept: kept.sort().slice(0, 20) };
}

export function entriesToPrune({ entries, progress }: Ledger): InventoryEntry[] {
  return entries.filter((entry) => !entry.kept && entry.revision !== progress.current?.revision);
}

export function entriesById({ entries }: Ledger): Map<string, InventoryEntry> {
  return new Map(entries.map((entry) => [idOf(entry), entry]));
}

export function withEntries(ledger: Ledger, changed: InventoryEntry[], dropped: InventoryEntry[] = []): Ledger {
  const entries = entriesById(ledger);
  for (const entry of changed) entries.set(idOf(entry), entry);
  for (const entry of dropped) entries.delete(idOf(entry));
  return { ...ledger, entries: [...entries.values()] };
}

/** Sets the progress, and drops the references to stored revisions that it no longer lists. */
export function withProgress(ledger: Ledger, progress: Progress): Ledger {
  const shelves = Object.entries(ledger.shelves).filter(([number]) =>
    progress.revisions.some(({ revision }) => revision === Number(number)),
  );
  return { ...ledger, progress, shelves: Object.fromEntries(shelves) };
}

export function withConclusion(ledger: Ledger, conclusion: Conclusion, now: string): Ledger {
  const concluded = { ...ledger, epoch: ledger.epoch + 1, progress: applyConclusion(ledger.progress, conclusion, now) };
  return isOnProbation(concluded.progress) ? concluded : withHealthyObjectsSettled(concluded);
}

/** Marks the current revision's objects as `settled` if it is healthy, even if it is still on probation. */
export function withHealthyObjectsSettled(ledger: Ledger): Ledger {
  const { current } = ledger.progress;
  if (current?.verdict !== 'Healthy') return ledger;
  const entries = ledger.entries.map((entry) =>
    entry.revision === current.revision ? { ...entry, settled: true } : entry,
  );
  return { ...ledger, entries };
}
