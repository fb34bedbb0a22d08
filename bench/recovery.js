// Measures how soon work resumes after `kill -9`, from the start of the new process. The addons have no probation, so
// they are at rest before the first kill, and an upgrade is finished as soon as it is Ready.
import { setTimeout as sleep } from 'node:timers/promises';
import { fitoutInstaller, namesOf } from './install.js';
import { FITOUT_API, isReady, withSandbox, seconds } from './sandbox.js';

export function recovery() {
  return withSandbox({ operator: true }, async (sandbox) => {
    const names = namesOf('addon', 10);
    await Promise.all(names.map(fitoutInstaller(sandbox, () => ({ health: { probation: '0s' } }))));
    const { workflow } = await sandbox.temporalClient();
    const [first] = names;

    // The Ready status is written during a workflow task. Wait for that task to end, so that this first kill interrupts
    // no work.
    await sleep(1000);
    await sandbox.operator.stop('SIGKILL');
    const signalled = await seconds(async () => {
      sandbox.launchOperator();
      await workflow.getHandle(`addon/fitout-system/${first}`).signal('upgrade', '2.0.0');
      await sandbox.addons.until(first, ({ spec }) => spec.version === '2.0.0');
    });
    await sandbox.addons.until(first, isReady);

    // The second kill comes during ten upgrades, so it interrupts activities and workflow tasks.
    const upgrades = names.map((name) =>
      sandbox.client.patch(`${FITOUT_API}/addons/${name}`, { spec: { version: '3.0.0' } }),
    );
    await Promise.all([
      ...upgrades,
      ...names
        .slice(0, 5)
        .map((name) =>
          sandbox.addons.until(name, ({ status }) => status.phase === 'Upgrading' || status.version === '3.0.0'),
        ),
    ]);
    await sandbox.operator.stop('SIGKILL');
    const resumed = await seconds(() => {
      sandbox.launchOperator();
      return Promise.all(
        names.map((name) => sandbox.addons.until(name, (addon) => addon.status.version === '3.0.0' && isReady(addon))),
      );
    });
    return { 'after a kill, a signal is obeyed (s)': signalled, 'after a kill, ten upgrades are done (s)': resumed };
  });
}
