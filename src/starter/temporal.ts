import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
  type ConnectionOptions,
} from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import type { Log } from '../api/log.js';
import { markdownText } from '../api/markdown.js';
import { SET_KIND, splitKey, workflowIdOf, type AddonRef } from '../api/names.js';
import { ADDON_WORKFLOW, CLOSING_RUN_MEMO, SET_WORKFLOW } from '../api/signals.js';
import { SearchAttributes } from './search-attributes.js';
import { GRPC, hasGrpcCode } from './trouble.js';

const DEADLINE_MS = 5000;
/**
 * A task that a dead worker held is handed to another after this long. A replay that takes longer starts over, again and
 * again while the worker stays busy, and a set's rollout is itself what keeps workers busy.
 */
const TASK_TIMEOUT = { addon: '6s', set: '20s' } as const;
const ORIENTATION =
  'This workflow is Running for as long as its resource exists, healthy or not. See Current Details for the phase.';

export interface TemporalOptions {
  client: Client;
  taskQueue: string;
  log: Log;
}

/** A client that connects when it is first used, and again soon after any outage. */
export function lazyClient(options: ConnectionOptions, namespace: string): Client {
  // By default gRPC backs off for up to two minutes, long after Temporal is back.
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2000 };
  // Retrying a failed connection until the deadline would report the deadline, and hide a bad certificate or address.
  const usual = defaultGrpcRetryOptions();
  const retries = makeGrpcRetryInterceptor({
    ...usual,
    retryableDecider: (attempt, status) =>
      usual.retryableDecider(attempt, status) && (attempt < 3 || !hasGrpcCode(status, GRPC.unavailable)),
  });
  return new Client({ connection: Connection.lazy({ ...options, channelArgs, interceptors: [retries] }), namespace });
}

/** The starter's side of Temporal. */
export class Temporal {
  #namespaceId?: string;
  readonly #attributes: SearchAttributes;

  constructor(private readonly options: TemporalOptions) {
    this.#attributes = new SearchAttributes(options.client, options.log);
  }

  /**
   * Makes sure that Temporal answers, and sees to the search attributes. Returns true if this is a database that has not
   * been seen before, in which no workflow can be assumed to exist.
   */
  prepare(): Promise<boolean> {
    const { client } = this.options;
    const { namespace } = client.options;
    return client.withDeadline(Date.now() + DEADLINE_MS, async () => {
      const id = (await client.workflowService.describeNamespace({ namespace })).namespaceInfo?.id ?? '';
      const registered = await this.#attributes.ensure();
      const unseen = registered || id !== this.#namespaceId;
      this.#namespaceId = id;
      return unseen;
    });
  }

  /**
   * Whether the workflow has announced that its run is about to continue as new. Any failure counts as no, since the
   * workflow may not exist yet, and the wake-up that follows reports an outage.
   */
  async isClosing(ref: AddonRef): Promise<boolean> {
    const { client } = this.options;
    const run = await client
      .withDeadline(Date.now() + DEADLINE_MS, () => client.workflow.getHandle(workflowIdOf(ref)).describe())
      .catch(() => undefined);
    return run?.status.name === 'RUNNING' && run.memo?.[CLOSING_RUN_MEMO] === run.runId;
  }

  /** Tells a workflow to look again, and starts it if it is not running. */
  async wake(ref: AddonRef, signal: 'wake' | 'request'): Promise<void> {
    const { client, taskQueue } = this.options;
    const isSet = ref.kind === SET_KIND;
    const name = markdownText(ref.key);
    await client.withDeadline(Date.now() + 2 * DEADLINE_MS, () =>
      client.workflow.signalWithStart(isSet ? SET_WORKFLOW : ADDON_WORKFLOW, {
        workflowId: workflowIdOf(ref),
        taskQueue,
        args: [ref],
        signal,
        signalArgs: [],
        workflowTaskTimeout: isSet ? TASK_TIMEOUT.set : TASK_TIMEOUT.addon,
        staticSummary: isSet ? `Rolls ${name} across its clusters` : `Installs, watches, upgrades and removes ${name}`,
        staticDetails: ORIENTATION,
        // A workflow that set an unknown attribute would be stuck, so it sets them only if it was started with this one.
        typedSearchAttributes: this.#attributes.usable
          ? [{ key: defineSearchAttributeKey('AddonName', 'KEYWORD'), value: splitKey(ref.key).name }]
          : [],
      }),
    );
  }
}
