import type { Client } from '@temporalio/client';
import type { Log } from '../api/log.js';
import { SEARCH_ATTRIBUTES } from '../api/signals.js';
import { GRPC, hasGrpcCode, explainTemporalError } from './temporal-errors.js';

/** `INDEXED_VALUE_TYPE_KEYWORD` in Temporal's API. */
const KEYWORD = 2;
/**
 * The codes that mean that Temporal will not register the attributes. An invalid argument is among them, because that
 * is the answer of a namespace that has run out of Keyword columns.
 */
const REFUSALS = [GRPC.permissionDenied, GRPC.unauthenticated, GRPC.unimplemented, GRPC.invalidArgument];
/** How long to wait before trying to register again. A refused call may be audited, so it is not made at every poll. */
const RETRY_AFTER_MS = { refused: 10 * 60_000, failing: 60_000 };
/**
 * After this many other failures in a row, the starter goes on without registering. Such a failure can be permanent: a
 * server with an authorizer and SQL visibility answers "unavailable" when it refuses its own inner call.
 * https://github.com/temporalio/temporal/issues/6664
 */
const MAX_FAILURES = 3;

/**
 * Compares a namespace's search attributes with Fitout's. `clash` describes one that exists with another type, in which
 * case adding the missing ones would not help.
 */
export function compareSearchAttributes(existing: Record<string, unknown>): { clash?: string; missing: string[] } {
  const other = SEARCH_ATTRIBUTES.find((name) => name in existing && Number(existing[name]) !== KEYWORD);
  if (other) return { clash: `${other} exists, but is not of type Keyword`, missing: [] };
  return { missing: SEARCH_ATTRIBUTES.filter((name) => !(name in existing)) };
}

export function commandToRegister(namespace: string): string {
  const flags = SEARCH_ATTRIBUTES.map((name) => `--name ${name} --type Keyword`).join(' ');
  return `temporal operator search-attribute create --namespace ${namespace} ${flags}`;
}

/** Registers Fitout's search attributes or, if that is not permitted, finds out whether an administrator has. */
export class SearchAttributes {
  /** Whether all of them exist. Undefined until `ensure` has succeeded once. */
  usable?: boolean;
  #refusal?: { cause: string; until: number };
  #failures = 0;

  constructor(
    private readonly client: Client,
    private readonly log: Log,
  ) {}

  /** Returns true if it registered any attribute. Throws for a failure that may be temporary, until `MAX_FAILURES`. */
  async ensure(): Promise<boolean> {
    if (!this.#refusal || this.#refusal.until <= Date.now()) {
      try {
        const registered = await this.#register();
        this.#failures = 0;
        return registered;
      } catch (error) {
        const refused = hasGrpcCode(error, ...REFUSALS);
        if (!refused && ++this.#failures < MAX_FAILURES) throw error;
        const until = Date.now() + RETRY_AFTER_MS[refused ? 'refused' : 'failing'];
        this.#refusal = { cause: explainTemporalError(error).cause, until };
      }
    }
    this.#setUsable((await this.#areSearchable()) ? undefined : this.#refusal.cause);
    return false;
  }

  async #register(): Promise<boolean> {
    const { namespace } = this.client.options;
    const { operatorService } = this.client.connection;
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    const { clash, missing } = compareSearchAttributes(customAttributes);
    if (missing.length > 0) {
      const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
      await operatorService.addSearchAttributes({ namespace, searchAttributes });
      this.log.info({ attributes: missing }, 'Registered search attributes.');
    }
    this.#setUsable(clash);
    return missing.length > 0;
  }

  /** Tests whether the attributes exist, without admin rights: Temporal refuses a query that names an unknown one. */
  async #areSearchable(): Promise<boolean> {
    const query = SEARCH_ATTRIBUTES.map((name) => `${name} = "probe"`).join(' AND ');
    try {
      await this.client.workflowService.countWorkflowExecutions({ namespace: this.client.options.namespace, query });
      return true;
    } catch (error) {
      if (hasGrpcCode(error, ...REFUSALS)) return false;
      // The visibility store is down. Keep the last answer, because addons do not need that store and must not wait.
      return this.usable ?? false;
    }
  }

  /** Sets `usable`, and logs when it changes. `cause` says why the attributes cannot be used, if they cannot. */
  #setUsable(cause: string | undefined): void {
    if (cause !== undefined && this.usable !== false) {
      const advice = `Have an administrator run: ${commandToRegister(this.client.options.namespace)}`;
      this.log.warn(
        { cause, advice },
        'Going without search attributes. Addons work, but Temporal UI cannot filter them by phase.',
      );
    }
    if (cause === undefined && this.usable === false)
      this.log.info({}, 'The search attributes now exist. Workflows that start from now on use them.');
    this.usable = cause === undefined;
  }
}
