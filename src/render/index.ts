/**
 * Turns an addon's spec into the Kubernetes objects to apply. Nothing here writes to a cluster.
 *
 * It has two stages. `resolveInputs` (inputs.ts) is cheap and runs on every wake-up: it reads the ConfigMaps and
 * Secrets that the spec refers to, and computes the inputs digest. `Inputs.render` (render.ts) runs when the objects
 * are needed: it fetches the source, parses it or runs Helm on it, and applies the patches.
 *
 * - source.ts, remote-source.ts: one function for each kind of `spec.source`.
 * - pin.ts: the commit or digest that a remote source has now.
 * - values.ts, placeholders.ts, patches.ts: `valuesFrom`, `${...}` placeholders and `patches`.
 *   cluster-values.ts finds placeholders without parsing.
 * - checks.ts fills and validates `spec.verify`.
 * - manifests.ts reads YAML and JSON as kubectl does, with the steps in yaml/. parser.ts calls it within the limits,
 *   on a worker thread if the input is large.
 * - fetch/ downloads over HTTP, from Git, and from Helm repositories and OCI registries.
 * - helm/ renders a chart, starting at chart.ts. kustomize.ts builds a kustomization.
 * - program.ts runs git, helm and kustomize. workspace.ts gives them folders. cache.ts shares work among addons.
 * - limits.ts has the size and time limits. job.ts applies them to a whole render, and gives each namespace its share.
 *   memory.ts keeps programs and parser threads together within the container's limit, with watchdog.ts.
 * - extensions.ts: the interfaces through which an integration adds a built-in addon or transforms the objects.
 *
 * To add a kind of source:
 *
 * 1. Add its field to `spec.source` in api/source.ts.
 * 2. Write a function that returns a `RemoteSource` in remote-source.ts, with the download itself in fetch/. For a
 *    source that is not on a server, return a `Source` from source.ts instead.
 * 3. Add it to `resolveSource` in source.ts, and to `remoteSourceOf` if it is remote.
 * 4. Sets need nothing for a remote source. If the manifests are in an object of the management cluster, a set must
 *    snapshot that object, so that an edit reaches its clusters wave by wave. fleet/references.ts and
 *    fleet/member-spec.ts do that only for `configMap`, so each of their uses of that field needs a case for the new
 *    source.
 */
export { RenderCache } from './cache.js';
export {
  resolveChecks,
  summarizeCheck,
  type Comparison,
  type Query,
  type ResolvedCheck,
  type ServiceAddress,
} from './checks.js';
export {
  authorizationOf,
  basicAuthHeader,
  resolveAccess,
  textEntryOf,
  validateTokenAndCa,
  type Access,
} from './fetch/access.js';
export { readFromGit } from './fetch/git.js';
export { parseGitRemote } from './fetch/git-transport.js';
export { get, post } from './fetch/http.js';
export { displayUrl, joinUrl } from './fetch/url.js';
export type { Builtin, BuiltinRequest, Extensions, InputsContext, Transform } from './extensions.js';
export { decodeRelease, withoutFluxSuffix } from './helm/existing-release.js';
export { offlineCluster } from './helm/offline.js';
export type { HelmRelease } from './helm/template.js';
export { isNewer, newestOf } from './helm/versions.js';
export { resolveInputs, type Inputs } from './inputs.js';
export { readManifests } from './manifests.js';
export { parseDocuments, parseManifests } from './parser.js';
export { pinnableSourceOf, resolvePin, type PinnableSource } from './pin.js';
export { substituteName, type PlaceholderScope } from './placeholders.js';
export { remoteSourceOf } from './remote-source.js';
export type { Rendered } from './render.js';
export { mergeValues } from './values.js';
export { clearAbandonedWorkspaces } from './workspace.js';
