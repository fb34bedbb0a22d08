import { customResourceDefinitions } from '../api/crds.js';
import type { KubeObject } from '../api/object.js';
import { tkeDefinitions } from '../integrations/index.js';

/** The CustomResourceDefinitions to install: Fitout's own and, with `tke`, those of the TKE integration. */
export function definitions({ tke = false }: { tke?: boolean }): KubeObject[] {
  return [...customResourceDefinitions(), ...(tke ? tkeDefinitions() : [])];
}
