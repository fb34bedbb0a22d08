import { z } from 'zod';
import { addonFields } from './addon.js';
import { dnsLabel, duration, freeForm, objectName, rules } from './fields.js';
import { API_VERSION } from './names.js';
import { MAX_VERSION_LENGTH } from './signals.js';
import { conditions } from './status.js';

export const ADDON_SETS = { apiVersion: API_VERSION, kind: 'AddonSet', plural: 'addonsets', namespaced: true };

/** The reason of a set whose wave is Ready, and waits only for its clusters' probation. */
export const ON_PROBATION = 'OnProbation';

/** The wave of the clusters that no declared wave matches. */
export const LAST_WAVE = 'rest';

const labelSelector = z.object({
  matchLabels: z.record(z.string(), z.string()).optional().describe('Labels that must all have these values.'),
  matchExpressions: z
    .array(
      z.object({
        key: z.string().describe("The label's name."),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label is tested.'),
        values: z.array(z.string()).optional().describe('For In and NotIn.'),
      }),
    )
    .optional()
    .describe('Tests that must all pass.'),
});
export type LabelSelector = z.output<typeof labelSelector>;

const ONE_SCOPE = 'must have exactly one of clusters, selector';
const override = z
  .object({
    clusters: z.array(objectName).max(1000).optional().describe('The TargetClusters that it applies to, by name.'),
    selector: labelSelector.optional().describe('The TargetClusters that it applies to, by label.'),
    version: z.string().min(1).max(MAX_VERSION_LENGTH).optional().describe('Pins those clusters to this version.'),
    values: freeForm.optional().describe("Merged over the template's values."),
    reason: z
      .string()
      .max(1024)
      .optional()
      .describe('Why, for whoever reads this later. Changing it rolls nothing out.'),
  })
  .refine(({ clusters, selector }) => !clusters !== !selector, ONE_SCOPE)
  .meta(rules({ rule: 'has(self.clusters) != has(self.selector)', message: ONE_SCOPE }));

const wave = z.object({
  name: dnsLabel.describe(`The wave's name. "${LAST_WAVE}" is taken by the clusters that no wave matches.`),
  selector: labelSelector.prefault({}).describe('Its clusters, unless an earlier wave has them. Empty matches all.'),
  maxConcurrent: z.int().min(1).default(10).describe('How many of its clusters may be changing at once.'),
  soak: duration('0s', '0s').describe('How long it must stay healthy before the next wave begins.'),
  approval: z.boolean().default(false).describe('Whether someone must approve each revision before this wave begins.'),
});
export type Wave = z.output<typeof wave>;

const window = z.object({
  schedule: z.string().min(1).max(256).describe('When it opens, as a cron expression of five fields.'),
  duration: duration('1h', '1s').describe('How long it stays open.'),
  timeZone: z.string().max(64).default('UTC').describe('The IANA time zone of the schedule.'),
});
export type Window = z.output<typeof window>;

const BUDGET = 'must be a count, or a percentage such as "10%"';
const RESERVED = `no wave may be named "${LAST_WAVE}"`;
const rollout = z.object({
  waves: z
    .array(wave)
    .max(50)
    .refine((waves) => waves.every(({ name }) => name !== LAST_WAVE), RESERVED)
    .meta({
      ...rules({ rule: `self.all(wave, wave.name != '${LAST_WAVE}')`, message: RESERVED }),
      // Keyed, so that names are unique.
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['name'],
    })
    .default([])
    .describe('The order in which clusters get a new revision.'),
  maxFailures: z
    .union([z.int().min(0), z.string().regex(/^(100|[0-9]{1,2})%$/)], BUDGET)
    .meta({
      'x-kubernetes-int-or-string': true,
      ...rules({ rule: "type(self) == int ? self >= 0 : self.matches('^(100|[0-9]{1,2})%$')", message: BUDGET }),
    })
    .default(0)
    .describe('How many clusters of each wave may fail: a count, or a percentage that is rounded down.'),
  onFailure: z.enum(['Halt', 'RollbackWave', 'RollbackAll']).default('Halt').describe('What happens when more fail.'),
  onUnreachable: z
    .enum(['Wait', 'Skip', 'Fail'])
    .default('Wait')
    .describe('What becomes of a cluster that has been out of reach for progressDeadline.'),
  progressDeadline: duration('30m', '1s').describe(
    'How long a cluster may be out of reach before onUnreachable applies.',
  ),
  windows: z.array(window).max(20).default([]).describe('When clusters may begin to change. Empty means at any time.'),
});

const template = z.object({
  spec: addonFields.omit({ cluster: true, serviceAccountName: true, hypershift: true }).describe("Each Addon's spec."),
});

export const addonSetSpec = z.object({
  clusterSelector: labelSelector.describe(
    "The TargetClusters in the set's namespace that get the addon. Empty matches all.",
  ),
  template: template.describe('What each of them gets.'),
  overrides: z.array(override).max(200).default([]).describe('Exceptions for some clusters. Later ones win.'),
  suspend: z.boolean().default(false).describe('Stops the set from writing its Addons, which go on by themselves.'),
  onUnmatch: z
    .enum(['Orphan', 'Delete'])
    .default('Orphan')
    .describe('Whether the objects on a cluster that stops matching are left running or removed.'),
  deletionPolicy: z
    .enum(['Delete', 'Orphan'])
    .default('Delete')
    .describe('Whether deleting the set removes the objects or leaves them running.'),
  rollout: rollout.prefault({}).describe('How a new revision spreads.'),
});
export type AddonSetSpec = z.output<typeof addonSetSpec>;

export const SET_PHASES = [
  'Progressing',
  'WaitingForApproval',
  'Complete',
  'Halted',
  'RollingBack',
  'RolledBack',
  'Terminating',
] as const;
export type SetPhase = (typeof SET_PHASES)[number];

const waveStatus = z.object({
  name: z.string().describe("The wave's name."),
  total: z.int().describe('Its clusters.'),
  updated: z.int().describe('Those that run what this revision asks for, and are Ready.'),
  failed: z.int().describe('Those that have failed.'),
  unreachable: z.int().describe('Those that are out of reach.'),
  pinned: z.int().describe('Those whose version an override sets.'),
});

const failure = z.object({
  cluster: z.string().describe("The TargetCluster's name."),
  reason: z.string().describe('Why, in CamelCase.'),
  message: z.string().describe('Why, in words.'),
});
export type ClusterFailure = z.output<typeof failure>;

export const addonSetStatus = z.object({
  phase: (z.string() as z.ZodType<SetPhase>).describe(`One of ${SET_PHASES.join(', ')}. More may be added.`),
  reason: z.string().describe('Why the set is in this phase, in CamelCase.'),
  message: z.string().describe('What it waits for, and what to do about it.'),
  observedGeneration: z.int().describe('The generation that this status describes.'),
  revision: z.string().optional().describe('A hash of the template, the overrides and the data that they refer to.'),
  version: z.string().optional().describe('The version of the last completed revision.'),
  wave: z.string().optional().describe('The wave that the rollout is in, waits for, or stopped at.'),
  workflowId: z.string().describe("The id of the set's workflow in Temporal."),
  waves: z.array(waveStatus).describe('Progress, wave by wave.'),
  failures: z.array(failure).describe('Up to 20 clusters that have failed or are out of reach.'),
  conditions: conditions.describe('Ready and Progressing; Stalled while true.'),
});
export type AddonSetStatus = z.output<typeof addonSetStatus>;
