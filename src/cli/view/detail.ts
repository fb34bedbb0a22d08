import { POD_STATES } from '../../api/health.js';
import type { Addon, AddonSet, KubeEvent, Managed } from '../session.js';
import { isObserved, wantedVersion, wavesTable } from './tables.js';
import { age, heading, mood, plain, table } from './terminal.js';

export interface Detail {
  object: Managed;
  events: KubeEvent[];
  /** Its workflow's page in Temporal UI, if that is known. */
  link?: string;
}

const RECENT_EVENTS = 8;

/** All that is needed to say why one resource is where it is. */
export function detail({ object, events, link }: Detail): string {
  const { kind, metadata, status } = object;
  const facts = [
    ['Phase', status.phase ? `${mood(status.phase)} (${plain(status.reason)})` : 'none yet'],
    ['Message', plain(status.message)],
    [
      'Note',
      isObserved(object) ? '' : 'The operator has not seen the latest change. If that lasts, run "fitout doctor".',
    ],
    ['Wanted', plain(wantedVersion(object))],
    ['Running', plain(status.version ?? 'nothing yet')],
    ['Revision', plain(status.revision)],
    ...(kind === 'Addon'
      ? [
          ['Cluster', plain(object.spec.cluster ?? 'the management cluster')],
          ['Retries', plain(object.status.retryCount || '')],
        ]
      : []),
    ['Conditions', (status.conditions ?? []).map(({ type, status: holds }) => `${plain(type)}=${holds}`).join(' ')],
    ['Drift', plain(status.conditions?.find(({ type }) => type === 'Drifted')?.message)],
    ['Workflow', plain(link ?? status.workflowId)],
  ];
  const recent = events
    .slice(-RECENT_EVENTS)
    .map((event) => [age(event.lastTimestamp), plain(event.type), plain(event.reason), plain(event.message)]);
  return [
    `${heading(`${kind} ${metadata.namespace ?? ''}/${metadata.name}`)}\n${table(
      facts.filter(([, value]) => value),
      '  ',
    )}`,
    ...(kind === 'Addon' ? addonSections(object) : setSections(object)),
    ...section('Recent events', recent),
  ].join('\n\n');
}

function addonSections({ status: { workloads = [], kept = [] } }: Addon): string[] {
  const counts = workloads.map(({ kind, namespace, name, desired, counts }) => [
    plain(`${kind} ${namespace}/${name}`),
    ...[desired, ...POD_STATES.map((state) => counts[state])].map(String),
  ]);
  const failing = workloads.flatMap(({ namespace, pods }) =>
    (['stopped', 'starting'] as const).flatMap((state) =>
      pods[state].map((pod) => [plain(`${namespace}/${pod}`), state]),
    ),
  );
  return [
    ...section('Workloads', counts, ['WORKLOAD', 'DESIRED', ...POD_STATES.map((state) => state.toUpperCase())]),
    ...section('Pods that are not ready', failing),
    ...section(
      'Kept',
      kept.map((name) => [plain(name)]),
    ),
  ];
}

function setSections(set: AddonSet): string[] {
  const failures = (set.status.failures ?? []).map(({ cluster, reason, message }) =>
    [cluster, reason, message].map(plain),
  );
  return [`${heading('Waves')}\n${wavesTable(set)}`, ...section('Failed or out of reach', failures)];
}

function section(title: string, rows: string[][], titles?: string[]): string[] {
  return rows.length > 0 ? [`${heading(title)}\n${table(titles ? [titles, ...rows] : rows, '  ')}`] : [];
}
