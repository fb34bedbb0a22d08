import type { AddonSpec } from '../../api/addon.js';
import { invalid } from '../../api/fault.js';
import type { HyperShiftSpec, LogLevel } from '../../api/hypershift.js';
import { describe } from '../../api/object.js';
import { SECRETS } from '../../kube/paths.js';
import type { DataObject } from '../../kube/reader.js';
import type { InputsContext, Transform } from '../../render/index.js';
import { readPlacement } from './control-plane.js';
import { guestAnnotationOf, linkOf } from './link.js';
import { decodeMirror, type Settings } from './mirror.js';
import { isImageName, placePods } from './pods.js';

const VERBOSITY: Record<LogLevel, number> = { Normal: 2, Debug: 4, Trace: 6, TraceAll: 8 };

/** The placeholders that differ between drivers, each with the suffix of its environment variable. */
const PER_DRIVER = {
  OPERATOR_IMAGE: 'DRIVER_OPERATOR_IMAGE',
  DRIVER_IMAGE: 'DRIVER_IMAGE',
  DRIVER_CONTROL_PLANE_IMAGE: 'DRIVER_CONTROL_PLANE_IMAGE',
};

/**
 * Returns the transform for Addons with `spec.hypershift`. `resolve` must not fail for a missing image: starters call
 * it too, to learn what to watch, and they lack the worker's environment. The worker's render reports the missing
 * image.
 */
export function hostedTransform(env: NodeJS.ProcessEnv): Transform {
  return {
    async resolve(spec, context) {
      if (!spec.hypershift) return undefined;
      assertAllowed(spec, context);
      const { controlPlaneNamespace: namespace, imagePrefix } = spec.hypershift;
      const { settings = settingsOfSpec(spec.hypershift), pending } = await mirroredSettings(spec, context);
      const { removed, logLevel, proxy } = settings;
      // Removing the workload does not need the HostedControlPlane, which may already be deleted.
      const placement = removed ? undefined : await readPlacement(context.reader, namespace);
      return {
        fingerprint: { pending, placement, proxy },
        values: { ...imagesFrom(env, imagePrefix), CONTROLPLANE_NAMESPACE: namespace, LOG_LEVEL: VERBOSITY[logLevel] },
        targetNamespace: namespace,
        apply: (objects) => (placement ? objects.map((one) => placePods(one, { namespace, placement, proxy })) : []),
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
 * Reads the guest's settings from the mirror. Until they are there, the addon is suspended and `pending` holds the
 * cause. It goes into the inputs digest, so that a new cause changes the status and the workflow reports it.
 */
async function mirroredSettings(
  spec: AddonSpec,
  { resource, namespace, reader }: InputsContext,
): Promise<{ settings?: Settings; pending?: unknown }> {
  const link = linkOf(resource.metadata.name, spec);
  if (!link) return {};
  const key = { namespace, name: link.name };
  const settings = decodeMirror(await reader.get<DataObject>(SECRETS, key))?.settings;
  if (settings) return { settings };
  if (spec.suspend) return { pending: guestAnnotationOf(resource, link) ?? {} };
  const secret = describe({ kind: 'Secret', ...key });
  throw invalid(
    'GuestNotRead',
    `${secret} lacks the settings of ${link.guestCluster}. It is restored once that answers.`,
  );
}

function settingsOfSpec({ logLevel = 'Normal', proxy = {} }: HyperShiftSpec): Settings {
  return {
    removed: false,
    logLevel,
    proxy: { HTTPS_PROXY: proxy.httpsProxy, HTTP_PROXY: proxy.httpProxy, NO_PROXY: proxy.noProxy },
  };
}

/**
 * Returns the image placeholders that the environment fills. Other variables are left out, since they may hold
 * credentials. With a prefix, the per-driver images never fall back on the unprefixed variables, which name another
 * program's images.
 */
export function imagesFrom(env: NodeJS.ProcessEnv, prefix: string | undefined): Record<string, string> {
  const images = new Map(Object.entries(env).filter(([name]) => isImageName(name)));
  if (prefix) for (const [name, suffix] of Object.entries(PER_DRIVER)) images.set(name, env[`${prefix}_${suffix}`]);
  return Object.fromEntries([...images].flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : [])));
}
