// Recorded runs, each `{workflowId, history}` with the history in Temporal's JSON.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';

// A replay that fails is reported by its result.
Runtime.install({
  logger: new DefaultLogger('ERROR', () => undefined),
  telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
});

export const builtBundle = () => readFileSync(join(import.meta.dirname, '../../dist/workflow-bundle.js'), 'utf8');

/** A line for each run that this workflow code cannot carry on. */
export async function replay(runs, code = builtBundle()) {
  const failures = [];
  let replayed = 0;
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle: { code } }, runs)) {
    replayed++;
    if (error) failures.push(`${workflowId}: ${error.name}: ${error.message}`);
  }
  if (replayed !== runs.length) failures.push(`Only ${replayed} of ${runs.length} runs were replayed.`);
  return failures;
}

const valueOf = (payload) => payload?.data && JSON.parse(Buffer.from(payload.data, 'base64').toString());
export const startOf = ({ history }) => history.events[0].workflowExecutionStartedEventAttributes;

function featuresOf(event) {
  const phase = valueOf(event.upsertWorkflowSearchAttributesEventAttributes?.searchAttributes.indexedFields.AddonPhase);
  const signal = event.workflowExecutionSignaledEventAttributes;
  const malformed = signal?.signalName === 'upgrade' && typeof valueOf(signal.input?.payloads[0]) === 'number';
  return [
    phase && `phase ${phase}`,
    signal && (malformed ? 'a malformed signal' : `signal ${signal.signalName}`),
    event.workflowExecutionStartedEventAttributes?.continuedExecutionRunId && 'a continued run',
    event.workflowExecutionCompletedEventAttributes && 'an end',
  ];
}

/**
 * What the runs never show, of the phases and signals in a surface. The signal `request` stands for the annotation,
 * since the starter sends it for nothing else.
 */
export function gapsIn(runs, surface) {
  const signals = Object.keys(surface).filter((name) => name.startsWith('signal '));
  return ['addon', 'addonSet'].flatMap((type) => {
    const own = runs.filter((run) => startOf(run).workflowType.name === type);
    const seen = new Set(own.flatMap(({ history }) => history.events.flatMap(featuresOf)));
    const phases = surface[`workflow ${type}`].phases.map((phase) => `phase ${phase}`);
    return [...phases, ...signals, 'a malformed signal', 'a continued run', 'an end']
      .filter((feature) => !seen.has(feature))
      .map((feature) => `${type}: ${feature}`);
  });
}
