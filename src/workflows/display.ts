import { defineSearchAttributeKey } from '@temporalio/common';
import { setCurrentDetails, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { splitKey, type AddonRef } from '../api/names.js';
import { SEARCH_ATTRIBUTES } from '../api/signals.js';
import type { AddonStatus } from '../api/status.js';
import { detailsOf } from './details.js';
import type { LoadedState } from './state.js';

/** Shows a status in Temporal UI. It adds to the history only when a search attribute changes. */
export function display(ref: AddonRef, state: LoadedState, status: AddonStatus): void {
  setCurrentDetails(detailsOf(state, status));
  setSearchAttributes({
    AddonName: splitKey(ref.key).name,
    AddonCluster: state.facts.cluster ?? '(management)',
    AddonPhase: status.phase,
    AddonVersion: status.version ?? null,
  });
}

/** Does nothing in a workflow that was started without `AddonName`, which means that its namespace lacks them. */
export function setSearchAttributes(values: Record<(typeof SEARCH_ATTRIBUTES)[number], string | null>): void {
  if (workflowInfo().typedSearchAttributes.get(defineSearchAttributeKey('AddonName', 'KEYWORD')) === undefined) return;
  const changed = SEARCH_ATTRIBUTES.map((name) => ({
    key: defineSearchAttributeKey(name, 'KEYWORD'),
    value: values[name],
  })).filter(({ key, value }) => (workflowInfo().typedSearchAttributes.get(key) ?? null) !== value);
  if (changed.length > 0) upsertSearchAttributes(changed);
}
