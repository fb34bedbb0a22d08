import type { Client } from '@temporalio/client';
import type { Log } from '../api/log.js';
import { SEARCH_ATTRIBUTES } from '../api/signals.js';
import { GRPC, hasGrpcCode, troubleOf } from './trouble.js';

/** `INDEXED_VALUE_TYPE_KEYWORD` in Temporal's API. */
const KEYWORD = 2;
/** A namespace that has run out of Keyword columns answers with an invalid argument. */
const REFUSALS = [GRPC.permissionDenied, GRPC.unauthenticated, GRPC.unimplemented, GRPC.invalidArgument];
/** A refused call may be audited, so it is not repeated at every poll. */
const ASK_AGAIN_MS = { refused: 10 * 60_000, failing: 60_000 };
/**
 * Other failures can last too. A server with an authorizer and SQL visibility says "unavailable" when it refuses its
 * own inner call. After this many in a row, addons no longer wait.
 */
const MAX_FAILURES = 3;

/** What keeps a namespace's attributes from serving Fitout. After a `clash`, adding more would not help. */
export function shortfallOf(existing: Record<string, unknown>): { clash?: string; missing: string[] } {
  const other = SEARCH_ATTRIBUTES.find((name) => name in existing && Number(existing[name]) !== KEYWORD);
  if (other) return { clash: `${other} exists, but is not of type Keyword`, missing: [] };
  return { missing: SEARCH_ATTRIBUTES.filter((name) => !(name in existing)) };
}

export function commandToRegister(namespace: string): string {
  const flags = SEARCH_ATTRIBUTES.map((name) => `--name ${name} --type Keyword`).join(' ');
  return `temporal operator search-attribute create --namespace ${namespace} ${flags}`;
}

/** Registers Fitout's search attributes where it may, and elsewhere finds out whether someone else has. */
export class SearchAttributes {
  /** Whether all of them exist. Undefined until `ensure` has succeeded once. */
  usable?: boolean;
  #refusal?: { cause: string; until: number };
  #failures = 0;

  constructor(
    private readonly client: Client,
    private readonly log: Log,
  ) {}

  /** Returns true if it had to register any. Throws for a failure that may pass, unless it keeps coming. */
  async ensure(): Promise<boolean> {
    if (!this.#refusal || this.#refusal.until <= Date.now()) {
      try {
        const registered = await this.#register();
        this.#failures = 0;
        return registered;
      } catch (error) {
        const refused = hasGrpcCode(error, ...REFUSALS);
        if (!refused && ++this.#failures < MAX_FAILURES) throw error;
        const until = Date.now() + ASK_AGAIN_MS[refused ? 'refused' : 'failing'];
        this.#refusal = { cause: troubleOf(error).cause, until };
      }
    }
    this.#conclude((await this.#areSearchable()) ? undefined : this.#refusal.cause);
    return false;
  }

  async #register(): Promise<boolean> {
    const { namespace } = this.client.options;
    const { operatorService } = this.client.connection;
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    const { clash, missing } = shortfallOf(customAttributes);
    if (missing.length > 0) {
      const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
      await operatorService.addSearchAttributes({ namespace, searchAttributes });
      this.log.info({ attributes: missing }, 'Registered search attributes.');
    }
    this.#conclude(clash);
    return missing.length > 0;
  }

  /** Needs no operator's rights: a query that names an unknown attribute is refused. */
  async #areSearchable(): Promise<boolean> {
    const query = SEARCH_ATTRIBUTES.map((name) => `${name} = "probe"`).join(' AND ');
    try {
      await this.client.workflowService.countWorkflowExecutions({ namespace: this.client.options.namespace, query });
      return true;
    } catch (error) {
      if (hasGrpcCode(error, ...REFUSALS)) return false;
      // Addons do not need the visibility store, so they must not wait for it.
      return this.usable ?? false;
    }
  }

  #conclude(cause: string | undefined): void {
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
