import type { AddonSpec } from '../../api/addon.js';
import { invalid } from '../../api/fault.js';
import type { LogLevel } from '../../api/hypershift.js';
import { describe } from '../../api/object.js';
import { SECRETS } from '../../kube/paths.js';
import type { DataObject } from '../../kube/reader.js';
import type { InputsContext, Transform } from '../../render/extensions.js';
import { readPlacement } from './control-plane.js';
import { imagesFrom } from './images.js';
import { linkOf, noteOf } from './link.js';
import { decodeMirror } from './mirror.js';
import { hostPods } from './pods.js';
import { settingsOfSpec, type Settings } from './settings.js';

const VERBOSITY: Record<LogLevel, number> = { Normal: 2, Debug: 4, Trace: 6, TraceAll: 8 };

/**
 * A missing image is found only in the render, which is the worker's. A starter resolves too, to learn what to watch,
 * and must get to the end without the worker's environment.
 */
export function hostedTransform(env: NodeJS.ProcessEnv): Transform {
  return {
    async resolve(spec, context) {
      if (!spec.hypershift) return undefined;
      assertAllowed(spec, context);
      const { controlPlaneNamespace: namespace, imagePrefix } = spec.hypershift;
      const { settings = settingsOfSpec(spec.hypershift), pending } = await askGuest(spec, context);
      const { removed, logLevel, proxy } = settings;
      // Taking the workload away needs no control plane, which may be on its way out too.
      const placement = removed ? undefined : await readPlacement(context.reader, namespace);
      return {
        fingerprint: { pending, placement, proxy },
        values: { ...imagesFrom(env, imagePrefix), CONTROLPLANE_NAMESPACE: namespace, LOG_LEVEL: VERBOSITY[logLevel] },
        targetNamespace: namespace,
        apply: (objects) => (placement ? objects.map((one) => hostPods(one, { namespace, placement, proxy })) : []),
      };
    },
  };
}

function assertAllowed({ cluster }: AddonSpec, { trusted }: InputsContext): void {
  if (!trusted) throw invalid('NotAllowed', "spec.hypershift is only for Addons in the operator's namespace.");
  if (cluster) {
    throw invalid('InvalidSpec', 'spec.hypershift installs on the management cluster, so spec.cluster cannot be set.');
  }
}

/**
 * Until the guest has given settings the addon is suspended, and nothing is rendered. What it waits for is `pending`:
 * as part of the inputs it changes the status, without which the workflow would not report the new reason.
 */
async function askGuest(
  spec: AddonSpec,
  { resource, namespace, reader }: InputsContext,
): Promise<{ settings?: Settings; pending?: unknown }> {
  const link = linkOf(resource.metadata.name, spec);
  if (!link) return {};
  const key = { namespace, name: link.name };
  const settings = decodeMirror(await reader.get<DataObject>(SECRETS, key))?.settings;
  if (settings) return { settings };
  if (spec.suspend) return { pending: noteOf(resource, link) ?? {} };
  const secret = describe({ kind: 'Secret', ...key });
  throw invalid(
    'GuestNotRead',
    `${secret} lacks the settings of ${link.guestCluster}. It is restored once that answers.`,
  );
}
