import { SUPERSEDED } from '../../src/api/activities.js';
import { beginApply, conclude, finishApply, revisionOf } from '../../src/api/progress.js';
import { advance, receive } from '../../src/workflows/advance.js';
import { nextStep } from '../../src/workflows/decide.js';
import { initialState } from '../../src/workflows/state.js';

const REF = { kind: 'addon', key: 'ns/name' };
const fault = (faultClass, reason) => ({ fault: { faultClass, reason, message: `${reason}.` } });

/**
 * The workflow's pure core against a model of its activities, on a clock that jumps. A version's name is its fate:
 * `missing` cannot be read, `malformed` does not render, `refused` fails preflight, `partial` is refused after its
 * first write, `broken` never turns healthy, and any other works.
 */
export class Simulation {
  now = Date.parse('2030-01-01T00:00:00Z');
  state = initialState();
  progress = { revisions: [] };
  spec = { version: 'good-1', suspend: false, rollback: true, maxRetries: 2 };
  generation = 1;
  world = { targetDown: false, homeDown: false, podsDown: false, refusing: false, dependency: false };
  deleting = false;
  gone = false;
  finished = false;
  /** The versions that have objects on the target. */
  present = new Set();
  status = undefined;
  /** Each step taken, with its outcome and how things stood before it. */
  trace = [];

  signal(message) {
    this.state = receive(this.state, message, this.now);
  }

  change(spec) {
    Object.assign(this.spec, spec);
    this.generation++;
    this.signal({ type: 'wake' });
  }

  set(world) {
    Object.assign(this.world, world);
    this.signal({ type: 'wake' });
  }

  delete() {
    this.deleting = true;
    this.change({});
  }

  continueAsNew() {
    this.state = JSON.parse(JSON.stringify(this.state));
  }

  loseDatabase() {
    this.state = initialState();
  }

  /** Runs until the clock has moved this far, or for this many steps. Throws if the workflow spins. */
  run(ms, steps = Infinity) {
    const end = this.now + ms;
    for (let taken = 0, still = 0; taken < steps && !this.finished; taken++) {
      const step = nextStep(REF, this.state, this.now);
      if (step.type === 'wait' && !(this.state.woken && (this.state.stalls.home?.until ?? 0) <= this.now)) {
        if (step.until > this.now) still = 0;
        this.now = Math.max(this.now, Math.min(step.until, end));
        if (step.until > end) return;
      }
      if (++still > 300) throw new Error(`It spins: ${this.trace.slice(-8).map(({ step }) => step.type)}`);
      const before = { progress: this.progress, world: { ...this.world }, spec: { ...this.spec }, state: this.state };
      const outcome = this.perform(step);
      this.trace.push({ step, outcome, ...before, deleting: this.deleting, now: this.now });
      this.state = advance(this.state, step, outcome, this.now);
    }
  }

  perform(step) {
    if (step.type === 'wait' || step.type === 'dismiss') return { value: null };
    if (this.world.homeDown) return fault('outage', 'ClusterUnreachable');
    if (['read', 'report', 'edit', 'record', 'forget'].includes(step.type))
      return { value: this[step.type](step) ?? null };
    if (this.world.targetDown) return fault('outage', 'ClusterUnreachable');
    if (this.gone || (!['uninstall', 'check', 'checkup'].includes(step.type) && (this.spec.suspend || this.deleting))) {
      return fault('outage', SUPERSEDED);
    }
    return this[step.type](step);
  }

  read() {
    if (this.gone) return null;
    const { version, suspend, rollback, maxRetries } = this.spec;
    const times = {
      retryInterval: 15e3,
      maxRetryInterval: 300e3,
      healthTimeout: 300e3,
      healthInterval: 300e3,
      degradedAfter: 120e3,
    };
    return {
      uid: 'uid',
      generation: this.generation,
      deleting: this.deleting,
      suspend,
      version,
      settings: { maxRetries, rollback, ...times },
      ...(version === 'missing' ? { invalid: { reason: 'SourceNotFound', message: 'Missing.' } } : { digest: version }),
      permissions: '',
      waitingFor: this.world.dependency ? { reason: 'DependencyNotReady', message: 'Waiting.' } : undefined,
      signalWrites: true,
      ledger: this.summary(),
    };
  }

  report({ status }) {
    this.status = status;
    return this.resourceVersion();
  }

  edit({ edit }) {
    this.change(edit.type === 'upgrade' ? { version: edit.version } : { suspend: edit.type === 'suspend' });
  }

  record({ conclusion }) {
    this.progress = conclude(this.progress, conclusion, this.time());
    return this.summary();
  }

  forget() {
    this.finished = true;
  }

  apply({ digest }) {
    if (digest !== this.spec.version) return fault('outage', SUPERSEDED);
    if (digest === 'malformed') return fault('invalid', 'InvalidManifest');
    const { revisions, current } = this.progress;
    const next = Math.max(0, ...revisions.map(({ revision }) => revision)) + 1;
    const revision = revisions.find((stored) => stored.digest === digest) ?? {
      revision: next,
      version: digest,
      digest,
      createdAt: this.time(),
    };
    const older = Boolean(revision.healthyAt) && revision.revision < current?.revision;
    return this.write(revision, revision.revision === current?.revision ? current.restored === true : older);
  }

  restore({ revision }) {
    return this.write(revisionOf(this.progress, revision), true);
  }

  write(revision, restored) {
    if (this.world.refusing || revision.version === 'refused') return fault('refusal', 'Forbidden');
    this.progress = beginApply(this.progress, revision, restored, this.time());
    this.present.add(revision.version);
    if (revision.version === 'partial') return fault('refusal', 'Forbidden');
    this.progress = finishApply(this.progress, this.time());
    return { value: { ledger: this.summary(), health: this.health(false) } };
  }

  check() {
    return { value: { health: this.health(!this.world.podsDown && this.currentVersion() !== 'broken'), drift: [] } };
  }

  checkup() {
    if (this.deleting) return fault('outage', SUPERSEDED);
    return { value: { ...this.check().value, facts: this.read(), resourceVersion: this.resourceVersion() } };
  }

  resourceVersion() {
    return JSON.stringify([this.generation, this.status]);
  }

  prune() {
    this.present = new Set([this.currentVersion()]);
    return { value: this.summary() };
  }

  withdraw() {
    this.present.clear();
    this.progress = { ...this.progress, current: undefined };
    return { value: this.summary() };
  }

  uninstall() {
    this.present.clear();
    this.gone = true;
    return { value: null };
  }

  currentVersion() {
    return revisionOf(this.progress, this.progress.current?.revision)?.version;
  }

  health(healthy) {
    return {
      healthy,
      available: true,
      failing: !healthy,
      reason: healthy ? 'Healthy' : 'Progressing',
      message: 'Pods.',
      workloads: [],
    };
  }

  summary() {
    return {
      ...this.progress,
      leftovers: [...this.present].some((version) => version !== this.currentVersion()),
      kept: [],
    };
  }

  time() {
    return new Date(this.now).toISOString();
  }
}
