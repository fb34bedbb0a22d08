// How soon work goes on after `kill -9`, timed from the start of the new process.
import { setTimeout as sleep } from 'node:timers/promises';
import { fitout, namesOf } from './install.js';
import { FITOUT_API, isReady, onStage, seconds } from './stage.js';

export function recovery() {
  return onStage({ operator: true }, async (stage) => {
    const names = namesOf('addon', 10);
    await Promise.all(names.map(fitout(stage)));
    const { workflow } = await stage.temporalClient();
    const [first] = names;

    // Ready is written from within a workflow task. A kill before that ends is the second case, of work in flight.
    await sleep(1000);
    await stage.operator.stop('SIGKILL');
    const signalled = await seconds(async () => {
      stage.launch();
      await workflow.getHandle(`addon/fitout-system/${first}`).signal('upgrade', '2.0.0');
      await stage.addons.until(first, ({ spec }) => spec.version === '2.0.0');
    });
    await stage.addons.until(first, isReady);

    // With ten upgrades under way, the kill finds activities and workflow tasks in flight.
    const upgrades = names.map((name) =>
      stage.client.patch(`${FITOUT_API}/addons/${name}`, { spec: { version: '3.0.0' } }),
    );
    await Promise.all([
      ...upgrades,
      ...names
        .slice(0, 5)
        .map((name) =>
          stage.addons.until(name, ({ status }) => status.phase === 'Upgrading' || status.version === '3.0.0'),
        ),
    ]);
    await stage.operator.stop('SIGKILL');
    const resumed = await seconds(() => {
      stage.launch();
      return Promise.all(
        names.map((name) => stage.addons.until(name, (addon) => addon.status.version === '3.0.0' && isReady(addon))),
      );
    });
    return { 'after a kill, a signal is obeyed (s)': signalled, 'after a kill, ten upgrades are done (s)': resumed };
  });
}
