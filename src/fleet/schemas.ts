// The formats of a set's record and templates. They only check what is read, so fields of a later release are kept.
import { z } from 'zod';
import { addonSetSpec } from '../api/addon-set.js';
import type { Inventory, SetRecord } from './model.js';

export const FORMAT = 1;

/** Says whose record this is. 0.1.0 did not store it. */
export interface Claim {
  /** The uid of the set. */
  uid: string;
  /** The uid of the record's own Secret. A Secret with another uid is a copy, as from a backup. */
  secretUid?: string;
  inventory?: Inventory;
}

const names = z.array(z.string());
const problem = { reason: z.string(), message: z.string() };

const revision = z.object({
  version: z.string(),
  rollout: z.int(),
  template: z.string().regex(/^[0-9a-f]{16,}$/),
  data: z.record(z.string(), z.string().nullable()),
  proven: z.boolean().optional(),
});

const rollout = z.object({
  number: z.int(),
  since: z.int(),
  revision: z.string(),
  base: z.string().optional(),
  state: z.enum(['Progressing', 'Complete', 'Halted', 'RollingBack', 'RolledBack']),
  attempt: z.int(),
  cleared: names,
  soak: z.object({ wave: z.string(), since: z.int().min(0).max(1e15) }).optional(),
  stop: z
    .object({
      ...problem,
      wave: z.string().optional(),
      from: z.string().optional(),
      failures: z.array(z.object({ cluster: z.string(), ...problem })),
    })
    .optional(),
});

const claim = z.object({
  uid: z.string(),
  secretUid: z.string().optional(),
  inventory: z.object({ clusters: names, withMember: names }).optional(),
});

export const storedRecord: z.ZodType<SetRecord & { claim?: Claim }> = z
  .object({ revisions: z.record(z.string(), revision), rollout: rollout.optional(), claim: claim.optional() })
  .refine((record) => !record.rollout || record.rollout.revision in record.revisions, {
    path: ['rollout', 'revision'],
  });

export const storedTemplate = addonSetSpec.pick({ template: true, overrides: true });
