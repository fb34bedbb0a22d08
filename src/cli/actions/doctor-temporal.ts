import { Connection } from '@temporalio/client';
import { temporalSettings } from '../../operator/temporal-settings.js';
import { commandToRegister, shortfallOf } from '../../starter/search-attributes.js';
import { troubleOf } from '../../starter/trouble.js';

/** Each check returns what it found, or throws what is wrong and what to do. `reach` must pass first. */
export class TemporalChecks {
  #connection?: Connection;
  #namespace = 'default';

  async reach(): Promise<string> {
    const { namespace, connectionOptions } = temporalSettings(process.env);
    this.#namespace = namespace;
    this.#connection = Connection.lazy({ ...connectionOptions, interceptors: [] });
    await this.#call((open) => open.workflowService.describeNamespace({ namespace }));
    return `${this.#connection.options.address}, namespace ${namespace}`;
  }

  async attributes(): Promise<string> {
    const namespace = this.#namespace;
    const { customAttributes } = await this.#call(
      (open) => open.operatorService.listSearchAttributes({ namespace }),
      'They may have to be created by hand.',
    );
    const { clash, missing } = shortfallOf(customAttributes);
    if (clash) throw new Error(`${clash}. Addons work, but Temporal UI cannot filter them.`);
    if (missing.length > 0) {
      const advice = `A starter registers them if it may. Run: ${commandToRegister(namespace)}`;
      throw new Error(`${missing.join(', ')} missing. ${advice}`);
    }
    return 'registered';
  }

  async workers(taskQueue: string): Promise<string> {
    const { pollers } = await this.#call((open) =>
      open.workflowService.describeTaskQueue({ namespace: this.#namespace, taskQueue: { name: taskQueue } }),
    );
    if (pollers.length === 0)
      throw new Error(`None polls the task queue ${taskQueue}. Start "fitout run" or "fitout worker".`);
    return `${pollers.length} seen lately on the task queue ${taskQueue}`;
  }

  async close(): Promise<void> {
    await this.#connection?.close();
  }

  #call<T>(ask: (open: Connection) => Promise<T>, advice?: string): Promise<T> {
    const open = this.#connection as Connection;
    return open
      .withDeadline(Date.now() + 5000, () => ask(open))
      .catch((error: unknown) => {
        const trouble = troubleOf(error);
        throw new Error(`${trouble.cause.replace(/\.$/, '')}. ${advice ?? trouble.advice}`);
      });
  }
}
