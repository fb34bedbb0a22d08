import type { Resource } from '../../kube/paths.js';

export const PLATFORM_API = 'platform.tkestack.io/v1';

/** One of TKEStack's addon kinds. */
export interface Product {
  resource: Resource;
  shortName: string;
  /** The `source.builtin` that it installs. */
  builtin: string;
  values: Record<string, unknown>;
  /** For a resource that names none. */
  defaultVersion: string;
  /** The status fields that only this kind has, with their descriptions. */
  extraStatus: Record<string, string>;
}

export const CSI_OPERATOR: Product = {
  resource: { apiVersion: PLATFORM_API, kind: 'CSIOperator', plural: 'csioperators', namespaced: false },
  shortName: 'co',
  builtin: 'csi-operator',
  values: { storageConfig: true },
  defaultVersion: 'v1.0.2',
  extraStatus: { storageVendorVersion: 'A digest of the storage settings that run.' },
};

export const LOG_AGENT: Product = {
  resource: { apiVersion: 'logagent.tkestack.io/v1', kind: 'LogAgent', plural: 'logagents', namespaced: false },
  shortName: 'loga',
  builtin: 'logagent',
  values: {},
  defaultVersion: 'v1.0.0',
  extraStatus: {},
};

/** Where both kinds install. */
export const SYSTEM_NAMESPACE = 'kube-system';
