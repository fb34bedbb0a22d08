// Decides which of a chart's hooks an action runs, and in what order. These functions are pure.
import type { KubeObject } from '../../api/object.js';
import type { Progress } from '../../api/progress.js';
import { HOOK_ANNOTATION, type Release } from '../../api/source.js';
import type { HelmAction, HookAttempt, HookOutcome, HookRun, HookTiming } from '../../records/hook-runs.js';

/** By weight and then by name, and within those in the order given. */
export function hooksFor(release: Release | undefined, event: `${HookTiming}-${HelmAction}`): KubeObject[] {
  const weight = ({ metadata }: KubeObject) =>
    Number(/^[-+]?\d+$/.exec(metadata.annotations?.['helm.sh/hook-weight'] ?? '')?.[0] ?? 0);
  const byName = (a: string, b: string) => Number(a > b) - Number(a < b);
  return (release?.hooks ?? [])
    .filter((hook) => listIn(hook, HOOK_ANNOTATION).includes(event))
    .sort((a, b) => weight(a) - weight(b) || byName(a.metadata.name, b.metadata.name));
}

export function deletePolicyOf(hook: KubeObject): { beforeCreation: boolean; deleteOn: HookOutcome[] } {
  const policies = listIn(hook, 'helm.sh/hook-delete-policy');
  return {
    beforeCreation: policies.length === 0 || policies.includes('before-hook-creation'),
    deleteOn: (['Succeeded', 'Failed'] as const).filter((outcome) =>
      policies.includes(`hook-${outcome.toLowerCase()}`),
    ),
  };
}

function listIn({ metadata }: KubeObject, annotation: string): string[] {
  return (metadata.annotations?.[annotation] ?? '')
    .toLowerCase()
    .split(',')
    .map((word) => word.trim())
    .filter(Boolean);
}

export function isUnderWay(round: HookAttempt | undefined): boolean {
  return round !== undefined && !round.done && round.hooks.every(({ outcome }) => outcome !== 'Failed');
}

/** One that started before `since` does not count, or a change that was left half way would count for ever. */
export function isHookRunning(run: HookRun | undefined, since: number): boolean {
  return [run?.pre, run?.post].some(
    (round) => isUnderWay(round) && round?.hooks.some(({ startedAt }) => startedAt > since),
  );
}

/** Whether the next apply is still the first install. After one, its hooks have run and its passwords are in use. */
export function isInstall({ revisions }: Progress): boolean {
  return revisions.every(({ appliedAt }) => !appliedAt);
}

/** What writing a revision is to Helm. `undefined` if it runs no hooks. */
export function actionOf(progress: Progress, release: Release | undefined): HelmAction | undefined {
  if (!release) return undefined;
  if (!isInstall(progress)) return 'upgrade';
  if (!release.takeover) return 'install';
  return release.takeover.unchanged ? undefined : 'upgrade';
}

/** Whether no event that Fitout has would run it. */
export function isTestHook(hook: KubeObject): boolean {
  return listIn(hook, HOOK_ANNOTATION).every((event) => event.startsWith('test'));
}
