// What Fitout aims for. Each target is the most that a measure may be.
const ratio =
  (measure, base, scale = 1) =>
  (medians) =>
    (scale * medians.get(measure)) / medians.get(base);
const plain = (measure) => (medians) => medians.get(measure);

const TARGETS = [
  ['100 addons, inline, against Helm', 0.5, ratio('100 addons, inline (s)', '100 addons, helm (s)')],
  ['100 addons, inline, against kubectl', 0.6, ratio('100 addons, inline (s)', '100 addons, kubectl (s)')],
  ['100 addons, from the chart, against Helm', 0.9, ratio('100 addons, chart (s)', '100 addons, helm (s)')],
  ['One addon, inline, against Helm', 0.7, ratio('one addon, inline (ms)', 'one addon, helm (ms)')],
  ['Time for each of 1,000 addons, against 100', 1.3, ratio('1,000 addons (s)', '100 addons, inline (s)', 0.1)],
  ['Peak memory with 1,000 addons (MB)', 450, plain('1,000 addons, memory at its peak (MB)')],
  ['Memory at rest with 1,000 addons (MB)', 450, plain('1,000 addons, memory at rest (MB)')],
  ['Idle CPU with 1,000 addons (% of a core)', 12, plain('1,000 addons, idle CPU: operator (% of a core)')],
  ['Idle writes to Kubernetes', 0, plain('1,000 addons, idle writes')],
  ['A deleted Deployment is back (ms)', 500, plain('1,000 addons, repair (ms)')],
  ['After a kill, a signal is obeyed (s)', 3, plain('after a kill, a signal is obeyed (s)')],
  ['After a kill, work in flight is done (s)', 10, plain('after a kill, ten upgrades are done (s)')],
  [
    'Beside silent clusters, against beside working ones',
    1.2,
    ratio('15 clusters, beside 5 silent clusters (s)', '15 clusters, beside 5 working clusters (s)'),
  ],
  [
    'Beside silent clusters, against alone',
    1.2,
    ratio('15 clusters, beside 5 silent clusters (s)', '15 clusters, alone (s)'),
  ],
];

/** The targets whose measures were taken. */
export function judge(medians) {
  return TARGETS.map(([name, most, valueOf]) => ({ name, most, value: valueOf(medians) })).filter(({ value }) =>
    Number.isFinite(value),
  );
}
