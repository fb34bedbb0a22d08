import { customResourceDefinitions } from '../api/crds.js';
import type { KubeObject } from '../api/object.js';
import { tkeDefinitions } from '../integrations/tke/index.js';

export function definitions({ tke = false }: { tke?: boolean }): KubeObject[] {
  return [...customResourceDefinitions(), ...(tke ? tkeDefinitions() : [])];
}
