// The soak's operator, of two starters and two workers, and the faults that befall it.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { describeExit } from '../../../src/sandbox/process.js';
import { textOf } from '../addon.js';
import { backUp, restoreBackup } from '../backup.js';
import { replay } from '../histories.js';
import { forceDelete } from '../ledger.js';
import { eventually } from '../wait.js';
import { MARKER } from './user.js';

/** Longer than the timeouts after which Temporal gives a stopped worker's tasks to another. */
const STOPPED_MS = 9000;
/** For requests, which must not use up the seeded draws. */
const sometimes = () => Math.random() < 0.3;
const failure = (code) => JSON.stringify({ kind: 'Status', code, message: 'injected' });

export class Faults {
  /** For each workflow history so far, whether it holds the marker. */
  leaks = [];
  /** A line for each of those histories that does not replay. */
  unreplayable = [];
  /** For each process that has ended without being killed by a fault: how it ended, and the end of the log. */
  crashes = [];
  #killed = new WeakSet();
  #database = 'temporal';
  #processes;
  #stopped;

  constructor(rig, { proxy, user, pick }) {
    Object.assign(this, { rig, proxy, user, pick });
    this.#launchAll();
  }

  /** Each fault begins when it is called. Those of the proxy and the source last until `clear`. */
  get all() {
    const { proxy, user } = this;
    return {
      'kill a worker': () => this.#replace(this.pick([2, 3])),
      'kill a starter': () => this.#replace(this.pick([0, 1])),
      'stop a worker': () => this.#stopWorker(),
      'restart Temporal': () => this.#restartTemporal({ wipe: false }),
      "lose Temporal's database": () => this.#restartTemporal({ wipe: true }),
      'restore from a backup': () => this.#restore(),
      'lose answers': () => proxy.lose(sometimes),
      'hold requests': () => void proxy.hold(sometimes),
      'freeze watches': () => proxy.freeze(),
      'answer 429': () => proxy.answer(sometimes, 429, failure(429)),
      'answer 500': () => proxy.answer(sometimes, 500, failure(500)),
      'slow the source': () =>
        (user.sourceFault = (text) => ({ send: (response) => setTimeout(() => response.end(text), 7000) })),
      'stop the source': () => (user.sourceFault = () => ({ code: 503 })),
    };
  }

  clear() {
    this.proxy.reset();
    this.user.sourceFault = undefined;
  }

  async searchHistories() {
    const { workflow } = this.rig.temporalClient;
    const runs = [];
    for await (const { workflowId, runId } of workflow.list())
      runs.push({ workflowId, history: await workflow.getHandle(workflowId, runId).fetchHistory() });
    this.leaks.push(...runs.map(({ history }) => textOf(history).includes(MARKER)));
    const hasRun = ({ history }) => history.events.some((event) => event.workflowTaskCompletedEventAttributes);
    this.unreplayable.push(...(await replay(runs.filter(hasRun))));
  }

  #launch(index) {
    const starter = ['starter', '--watch-timeout', '5s'];
    const [command, ...flags] = index < 2 ? starter : ['worker', '--workflow-cache', '20'];
    const child = this.rig.launch(command, ['--kubeconfig', this.proxy.kubeconfigPath, ...flags]);
    void child.exited.then(async (exit) => {
      if (this.#killed.has(child)) return;
      // The log is gone if the test has ended, which also ends the process.
      const log = await this.rig.log().catch(() => '');
      this.crashes.push(`A ${command} ${describeExit(exit)}:\n${log.slice(-6000)}`);
    });
    return child;
  }

  #kill(child) {
    this.#killed.add(child);
    return child.stop('SIGKILL');
  }

  #launchAll() {
    this.#processes = [0, 1, 2, 3].map((index) => this.#launch(index));
  }

  async #replace(index) {
    await this.#kill(this.#processes[index]);
    this.#processes[index] = this.#launch(index);
  }

  /** Other faults and changes go on while the worker is stopped. */
  async #stopWorker() {
    await this.#stopped;
    const worker = this.#processes[this.pick([2, 3])];
    process.kill(worker.pid, 'SIGSTOP');
    this.#stopped = Promise.race([worker.exited, sleep(STOPPED_MS)]).then(
      () => this.#killed.has(worker) || process.kill(worker.pid, 'SIGCONT'),
    );
  }

  async #restartTemporal({ wipe }) {
    if (wipe) await eventually(() => this.searchHistories());
    await this.rig.temporal.stop();
    if (wipe) this.#database = `temporal-${this.leaks.length}-${Date.now()}`;
    await this.rig.startTemporal(this.#database);
  }

  /** Replaces every resource and record with a copy that has a new uid, in a random order, under a new operator. */
  async #restore() {
    const { management } = this.rig;
    await Promise.all(this.#processes.map((child) => this.#kill(child)));
    // A backup would leave out what is being deleted. Here the user deletes it again instead, so that nothing is left.
    const backup = await backUp(management, { evenIfDeleted: true });
    const list = async () =>
      (await Promise.all(['Addon', 'AddonSet'].map((kind) => management.list(kind, 'fitout-system')))).flat();
    const deleted = (await list()).filter(({ metadata }) => metadata.deletionTimestamp);
    const gone = (error) => expect(error.message).toMatch(/^404/);
    for (const object of backup) await forceDelete(management, object).catch(gone);
    await eventually(async () => expect(await backUp(management, { evenIfDeleted: true })).toEqual([]));

    await this.#restartTemporal({ wipe: true });
    this.#launchAll();
    for (const rest = [...backup]; rest.length > 0; await sleep(30)) {
      await restoreBackup(management, rest.splice(rest.indexOf(this.pick(rest)), 1));
    }
    for (const { kind, metadata } of deleted) await management.delete(kind, metadata).catch(gone);
  }
}
