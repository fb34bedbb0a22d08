import type { Addon, AddonSet, Managed } from '../session.js';
import { age, mood, plain, table } from './terminal.js';

export function wantedVersion(object: Managed): string {
  return object.kind === 'Addon' ? object.spec.version : object.spec.template.spec.version;
}

/** Whether the status describes the spec as it is now. */
export function isObserved({ metadata, status }: Managed): boolean {
  return status.observedGeneration === metadata.generation;
}

/** Sets, then Addons. */
export function overview(objects: Managed[], namespaces: boolean): string {
  const lead = (cell: string | undefined) => (namespaces ? [plain(cell)] : []);
  const common = (object: Managed) => {
    const { status, metadata } = object;
    const reason = isObserved(object) ? status.reason : 'NotSeenYet';
    return [
      plain(wantedVersion(object)),
      plain(status.version),
      mood(status.phase),
      plain(reason),
      age(metadata.creationTimestamp),
    ];
  };
  const section = <T extends Managed>(members: T[], titles: string[], cells: (member: T) => string[]) => {
    const rows = members.map((member) => [
      ...lead(member.metadata.namespace),
      member.metadata.name,
      ...cells(member),
      ...common(member),
    ]);
    return rows.length > 0
      ? [table([[...lead('NAMESPACE'), ...titles, 'WANTED', 'VERSION', 'PHASE', 'REASON', 'AGE'], ...rows])]
      : [];
  };
  const sets = objects.filter((object) => object.kind === 'AddonSet');
  const addons = objects.filter((object) => object.kind === 'Addon');
  return [
    ...section(sets, ['ADDONSET', 'UPDATED'], (set) => [updatedOf(set)]),
    ...section(addons, ['ADDON', 'CLUSTER'], ({ spec }) => [plain(spec.cluster ?? '(management)')]),
  ].join('\n\n');
}

/** One line that holds no time, so that it is printed again only when something has changed. */
export function progressLine(object: Managed): string {
  const { kind, metadata, status } = object;
  const name = `${kind.toLowerCase()}/${metadata.namespace ?? ''}/${metadata.name}`;
  if (!isObserved(object)) return `${name}: waiting for the operator to see the change`;
  return `${name}: ${mood(status.phase)} (${plain(status.reason)}) ${plain(status.message)}`.trimEnd();
}

export function historyTable({ status }: Addon): string {
  const rows = (status.history ?? []).map(({ revision, version, outcome, createdAt, digest }) => [
    `${revision}${revision === status.revision ? ' *' : ''}`,
    plain(version),
    mood(outcome),
    createdAt.replace(/\.\d+Z$/, 'Z'),
    digest.slice(0, 12),
  ]);
  return table([['REVISION', 'VERSION', 'OUTCOME', 'CREATED', 'INPUTS'], ...rows]);
}

export function wavesTable({ status }: AddonSet): string {
  const rows = (status.waves ?? []).map(({ name, total, updated, failed, unreachable, pinned }) => {
    const done = Math.floor((10 * updated) / (total || 1));
    const bar = '#'.repeat(done).padEnd(10, '.');
    return [
      `${name}${name === status.wave ? ' <' : ''}`,
      `${bar} ${updated}/${total}`,
      ...[failed, unreachable, pinned].map(String),
    ];
  });
  return table([['WAVE', 'UPDATED', 'FAILED', 'UNREACHABLE', 'PINNED'], ...rows], '  ');
}

function updatedOf({ status: { waves = [] } }: AddonSet): string {
  const sum = (field: 'updated' | 'total') => waves.reduce((all, wave) => all + wave[field], 0);
  return `${sum('updated')}/${sum('total')}`;
}
