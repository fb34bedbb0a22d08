import type { AddonSpec } from '../api/addon.js';
import type { KubeObject } from '../api/object.js';
import type { Reader } from '../kube/reader.js';
import type { Scope } from './placeholders.js';

export interface InputsContext {
  /** The resource that is being rendered. */
  resource: KubeObject;
  /** The namespace that the spec's references point into. */
  namespace: string;
  /** Whether that is the operator's namespace, where the tenancy rules do not apply. */
  trusted: boolean;
  reader: Reader;
  cluster?: Scope['cluster'];
  extensions: Extensions;
}

/**
 * Ways for an integration to take part in a render. `resolve` runs on every wake-up: it reads through the context's
 * reader, so that what it reads is watched, and throws an `invalid` fault for bad input. A `fingerprint` is any JSON
 * that changes exactly when the result would. Only its digest is stored.
 */
export interface Extensions {
  builtins: Builtin[];
  transforms: Transform[];
}

/** A value of `spec.source.builtin`. */
export interface Builtin {
  name: string;
  resolve(request: BuiltinRequest, context: InputsContext): Promise<{ fingerprint: unknown; objects: KubeObject[] }>;
}

export interface BuiltinRequest {
  version: string;
  values: Record<string, unknown>;
  targetNamespace: string;
}

export interface Transform {
  /** `undefined` if the spec does not ask for it. */
  resolve(spec: AddonSpec, context: InputsContext): Promise<Transformation | undefined>;
}

export interface Transformation {
  fingerprint: unknown;
  /** For placeholders that the spec's own values do not fill. */
  values?: Record<string, unknown>;
  /** Replaces the spec's. */
  targetNamespace?: string;
  /** Runs last. An empty result is deliberate, and removes what is installed. */
  apply(objects: KubeObject[]): KubeObject[];
}
