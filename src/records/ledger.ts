import type { LedgerSummary } from '../api/activities.js';
import { describe, idOf, type ObjectRef } from '../api/object.js';
import { applyConclusion, isOnProbation, type Conclusion, type Progress } from '../api/progress.js';
import type { HookRun } from './hook-runs.js';

export const LEDGER_FORMAT = 1;

/** An object that may have been written. The entry is stored before the write. */
export interface InventoryEntry extends ObjectRef {
  origin: 'created' | 'adopted';
  /** The last revision that had it. */
  revision: number;
  /** A write is known to have reached it, so it is the addon's even if someone takes the label off. */
  written?: boolean;
  /** It has been part of a revision that passed. Until then an adopted object is handed back, never deleted. */
  settled?: boolean;
  /** It was left behind on purpose. The addon takes it back if a later revision has it. */
  kept?: boolean;
  /** For a Job: the digest of the spec that was run, and how the run ended if that was seen. */
  job?: { digest: string; outcome?: 'Complete' | 'Failed' };
}

/** Where a revision's manifests are. */
export interface RevisionRef {
  /** The digest of the stored content. */
  content: string;
  parts: number;
}

/** Everything about an addon that must outlast Temporal's database. */
export interface Ledger {
  format: typeof LEDGER_FORMAT;
  /** Of the resource. A ledger with another uid was its namesake's. */
  uid: string;
  /** The uid of the target's `kube-system`, if the addon's identity may read it. */
  target?: string;
  /** Raised by whoever begins to change anything. An attempt that sees a higher one stops. */
  epoch: number;
  /** Revision numbers are never used twice. */
  lastRevision: number;
  progress: Progress;
  shelves: Record<number, RevisionRef>;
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

export function summarise(ledger: Ledger): LedgerSummary {
  const kept = ledger.entries.filter((entry) => entry.kept).map(describe);
  return { ...ledger.progress, leftovers: leftoversOf(ledger).length > 0, kept: kept.sort().slice(0, 20) };
}

export function leftoversOf({ entries, progress }: Ledger): InventoryEntry[] {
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

/** Sets the progress, and lets go of the shelves of revisions that it no longer has. */
export function withProgress(ledger: Ledger, progress: Progress): Ledger {
  const shelves = Object.entries(ledger.shelves).filter(([number]) =>
    progress.revisions.some(({ revision }) => revision === Number(number)),
  );
  return { ...ledger, progress, shelves: Object.fromEntries(shelves) };
}

export function withConclusion(ledger: Ledger, conclusion: Conclusion, now: string): Ledger {
  const concluded = { ...ledger, epoch: ledger.epoch + 1, progress: applyConclusion(ledger.progress, conclusion, now) };
  return isOnProbation(concluded.progress) ? concluded : asIfPassed(concluded);
}

/** Marks the objects of a healthy revision as `settled`, without waiting for the end of its probation. */
export function asIfPassed(ledger: Ledger): Ledger {
  const { current } = ledger.progress;
  if (current?.verdict !== 'Healthy') return ledger;
  const entries = ledger.entries.map((entry) =>
    entry.revision === current.revision ? { ...entry, settled: true } : entry,
  );
  return { ...ledger, entries };
}
