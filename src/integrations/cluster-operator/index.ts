// Reports to an OpenShift ClusterOperator. reporter.ts is the polling loop, operands.ts watches the Addons, and
// roll-up.ts computes the status from them. starters.ts lets several starters agree on it.
import { createRequire } from 'node:module';
import { invalid } from '../../api/fault.js';
import { objectName } from '../../api/fields.js';
import type { Integration, IntegrationContext } from '../../kinds/index.js';
import { Reporter } from './reporter.js';

/** Reports the addons and the operator itself to the OpenShift ClusterOperator of the given name. */
export function clusterOperator(context: IntegrationContext, name: string): Integration {
  if (!objectName.safeParse(name).success) {
    throw invalid('InvalidFlag', `--cluster-operator: ${JSON.stringify(name)} must be a lower-case DNS name.`);
  }
  const { version: ownVersion } = createRequire(import.meta.url)('../../../package.json') as { version: string };
  const release = process.env.RELEASE_VERSION?.trim() || undefined;
  return {
    run: ({ starterHealth }, signal) =>
      new Reporter({ ...context, name, starterHealth, release, ownVersion }).run(signal),
  };
}
