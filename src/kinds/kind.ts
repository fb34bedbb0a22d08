import type { AddonSpec } from '../api/addon.js';
import type { Fault, Problem } from '../api/fault.js';
import type { AddonRef } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { SpecEdit } from '../api/signals.js';
import type { AddonStatus } from '../api/status.js';
import type { KubeClient } from '../kube/client.js';
import type { Connection } from '../kube/connections.js';
import type { Resource } from '../kube/paths.js';
import type { Reader } from '../kube/reader.js';
import type { Scope } from '../render/placeholders.js';

/** A resource, read as an Addon. */
export interface AddonResource {
  ref: AddonRef;
  object: KubeObject;
  /** Where its references point and its records are kept. */
  namespace: string;
  /** Whether that is the operator's namespace, where the tenancy rules do not apply. */
  trusted: boolean;
  /** Changes whenever the spec does. */
  generation: number;
  /** If `invalid` is set, this holds only `suspend`, `deletionPolicy` and defaults. */
  spec: AddonSpec;
  invalid?: Fault;
}

export interface Target extends Connection {
  /** For `${cluster.*}` placeholders. The management cluster has none. */
  placeholders?: Scope['cluster'];
}

export interface Reported {
  /** The changes that are worth an event. */
  news: Problem[];
  /** While the resource has this version, the same status need not be reported again. */
  resourceVersion?: string;
}

/** What the one workflow needs to know about a kind of resource. */
export interface Kind {
  /** The first part of its workflow ids. */
  readonly name: string;
  readonly resource: Resource;
  /** The API server that holds its resources. Records and events are on the management cluster regardless. */
  readonly client: KubeClient;
  /** Never throws: a wrong spec gives a subject that is `invalid`. */
  interpret(object: KubeObject): AddonResource;
  /** Reads the credentials afresh. It makes no request to the target. */
  locate(addon: AddonResource, reader: Reader): Promise<Target>;
  /** The dependency that is not Ready, if any. Throws an `invalid` fault for a cycle. */
  unmetDependency(addon: AddonResource, reader: Reader): Promise<Problem | undefined>;
  /** What must be removed before the subject may be, if anything. */
  remainingDependant(addon: AddonResource): Promise<Problem | undefined>;
  /** The merge patch that makes the edit, or `undefined` if it is already made. Throws a refusal if it cannot be. */
  patchFor(addon: AddonResource, edit: SpecEdit): object | undefined;
  /** Writes the status if it differs from the stored one. */
  report(addon: AddonResource, status: AddonStatus): Promise<Reported>;
}
