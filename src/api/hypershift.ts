import { z } from 'zod';
import { dnsLabel, objectName, rules } from './fields.js';

export const LOG_LEVELS = ['Normal', 'Debug', 'Trace', 'TraceAll'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

const proxy = z.object({
  httpProxy: z.string().max(2048).optional().describe('The value of HTTP_PROXY.'),
  httpsProxy: z.string().max(2048).optional().describe('The value of HTTPS_PROXY.'),
  noProxy: z.string().max(16_384).optional().describe('The value of NO_PROXY.'),
});

const NEEDS_NAMESPACE = 'controlPlaneNamespace is required with any other field';
const NEEDS_GUEST_AND_PREFIX = 'guestCluster and conditionPrefix must be set together';
const CONFLICTS_WITH_GUEST =
  "logLevel and proxy come from the guest's Storage, so they cannot be set with guestCluster";

/** The schema of `spec.hypershift`. An empty block parses to `undefined`, like an absent one. */
export const hypershift = z
  .object({
    controlPlaneNamespace: dnsLabel
      .optional()
      .describe(
        'The namespace of the HostedControlPlane. It replaces targetNamespace, and fills ${CONTROLPLANE_NAMESPACE}. ' +
          'The other fields need it.',
      ),
    imagePrefix: z
      .string()
      .max(63)
      .regex(/^[A-Z][A-Z0-9_]*$/, 'must be in capitals, such as AWS_EBS')
      .optional()
      .describe(
        "Fills ${OPERATOR_IMAGE}, ${DRIVER_IMAGE} and ${DRIVER_CONTROL_PLANE_IMAGE} from the worker's variables " +
          'PREFIX_DRIVER_OPERATOR_IMAGE, PREFIX_DRIVER_IMAGE and PREFIX_DRIVER_CONTROL_PLANE_IMAGE.',
      ),
    logLevel: z.enum(LOG_LEVELS).optional().describe('Fills ${LOG_LEVEL} with 2, 4, 6 or 8. Without it, Normal.'),
    proxy: proxy
      .optional()
      .describe('For the containers that a workload names in its annotation config.openshift.io/inject-proxy.'),
    guestCluster: objectName
      .optional()
      .describe(
        'A TargetCluster whose Storage "cluster" gives the management state, log level and proxy, and gets conditions.',
      ),
    conditionPrefix: z
      .string()
      .max(63)
      .regex(/^[A-Z][A-Za-z0-9]*$/, 'must be CamelCase, such as AWSEBS')
      .optional()
      .describe("Starts the types of the conditions that are written to the guest's Storage, such as AWSEBS."),
  })
  .refine((given) => given.controlPlaneNamespace !== undefined || Object.keys(given).length === 0, NEEDS_NAMESPACE)
  .refine(
    (given) => (given.guestCluster === undefined) === (given.conditionPrefix === undefined),
    NEEDS_GUEST_AND_PREFIX,
  )
  .refine((given) => !(given.guestCluster && (given.logLevel ?? given.proxy)), CONFLICTS_WITH_GUEST)
  .meta(
    rules(
      {
        rule: 'has(self.controlPlaneNamespace) || !(has(self.imagePrefix) || has(self.logLevel) || has(self.proxy) || has(self.guestCluster))',
        message: NEEDS_NAMESPACE,
      },
      { rule: 'has(self.guestCluster) == has(self.conditionPrefix)', message: NEEDS_GUEST_AND_PREFIX },
      { rule: '!has(self.guestCluster) || !(has(self.logLevel) || has(self.proxy))', message: CONFLICTS_WITH_GUEST },
    ),
  )
  .transform(({ controlPlaneNamespace, ...rest }) =>
    controlPlaneNamespace === undefined ? undefined : { controlPlaneNamespace, ...rest },
  );

export type HyperShiftSpec = NonNullable<z.output<typeof hypershift>>;
