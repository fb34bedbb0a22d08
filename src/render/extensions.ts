import type { AddonSpec } from '../api/addon.js';
import type { KubeObject } from '../api/object.js';
import type { Reader } from '../kube/reader.js';
import type { PlaceholderScope } from './placeholders.js';

/** What `resolveInputs` needs besides the spec. */
export interface InputsContext {
  /** The resource that is being rendered. */
  resource: KubeObject;
  /** The namespace of the ConfigMaps and Secrets that the spec refers to. */
  namespace: string;
  /** Whether `namespace` is the operator's own, where the restrictions on tenants do not apply. */
  trusted: boolean;
  reader: Reader;
  /** The target cluster's name, labels and values, for `${cluster.*}` placeholders. */
  cluster?: PlaceholderScope['cluster'];
  extensions: Extensions;
}

/**
 * The ways in which an integration can take part in a render.
 *
 * Each `resolve` runs on every wake-up. It must read through the context's reader, so that what it reads is watched,
 * and throw an `invalid` fault for bad input. A `fingerprint` is any JSON that changes exactly when the result would.
 * Only its digest is stored, so it may hold secrets.
 */
export interface Extensions {
  builtins: Builtin[];
  transforms: Transform[];
}

/** An addon whose objects come from code. `spec.source.builtin` selects it by name. */
export interface Builtin {
  name: string;
  resolve(request: BuiltinRequest, context: InputsContext): Promise<{ fingerprint: unknown; objects: KubeObject[] }>;
}

export interface BuiltinRequest {
  version: string;
  values: Record<string, unknown>;
  targetNamespace: string;
}

/** Changes the rendered objects of any addon whose spec asks for it. */
export interface Transform {
  /** Returns undefined if the spec does not ask for this transform. */
  resolve(spec: AddonSpec, context: InputsContext): Promise<Transformation | undefined>;
}

/** A `Transform` that has been resolved for one addon. */
export interface Transformation {
  fingerprint: unknown;
  /** Default values, for placeholders that the spec's values do not fill. */
  values?: Record<string, unknown>;
  /** Replaces `spec.targetNamespace`. */
  targetNamespace?: string;
  /** Runs after the patches. An empty result is not an error: it removes the objects that are installed. */
  apply(objects: KubeObject[]): KubeObject[];
}
