import { expect } from 'vitest';
import { stringify } from 'yaml';
import { AddonHandle } from '../../support/addon.js';
import { eventually as repeat } from '../../support/wait.js';
import { fitout, kube, kubectl, livePods, temporal } from './cluster.js';
import { toYaml } from './workloads.js';

const PATIENCE_MS = 240_000;

/** For changes that must succeed. The timeout is far off, so that a busy machine cannot fail them. */
export const PATIENT = { timeout: '4m', probation: '5s' };

/** For changes that must fail. The timeout also bounds the rollback, which has to start a pod. */
export const STRICT = { timeout: '45s', probation: '30s' };

export const eventually = (check) => repeat(check, PATIENCE_MS);

/** An Addon that installs into the namespace `target`, which defaults to its own name. */
export class RealAddon extends AddonHandle {
  patience = PATIENCE_MS;

  constructor(name, target = name) {
    super({ management: kube, temporalCli: temporal }, name);
    this.target = target;
  }

  /** Creates the Addon at `v1`, and waits until that has passed. If the test fails, its state is printed. */
  static async install({ onTestFailed }, name, spec) {
    const addon = new RealAddon(name);
    onTestFailed(() => addon.printState());
    await kube.apply({
      apiVersion: 'fitout.dev/v1alpha1',
      kind: 'Addon',
      metadata: { name, namespace: addon.namespace },
      spec: { version: 'v1', targetNamespace: name, health: PATIENT, ...spec },
    });
    await addon.passes('v1');
    return addon;
  }

  /** Waits until a version runs and is past its probation. */
  async passes(version) {
    return eventually(async () => {
      const { metadata, status } = await this.get();
      expect(status, status?.message).toMatchObject({
        phase: 'Running',
        version,
        observedGeneration: metadata.generation,
      });
      expect(status.probationUntil).toBeUndefined();
      expect(await this.condition('Ready')).toMatchObject({ status: 'True' });
      return status;
    });
  }

  /** Waits until the upgrade to a version has been rolled back, and checks that `v1` is what runs. */
  async isRolledBackFrom(version) {
    const status = await this.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v1', Ready: 'False' });
    expect(status.history.findLast((entry) => entry.version === version)).toMatchObject({ outcome: 'Failed' });
    await this.runsOnly('v1');
    return status;
  }

  /** Waits until the workload's pods are all Ready and of one version, and returns them. */
  runsOnly(version) {
    return eventually(async () => {
      const pods = await livePods(this.target, 'app');
      const states = pods.map((pod) => `${pod.metadata.labels.version} ${isReady(pod) ? 'Ready' : 'not Ready'}`);
      expect([...new Set(states)]).toEqual([`${version} Ready`]);
      return pods;
    });
  }

  /** Resolves with the exit code and the output of `fitout upgrade --wait`. */
  async upgradeAndWait(version) {
    const { code, stdout, stderr } = await fitout(['upgrade', this.name, '--to', version, '--wait']);
    return { code, output: stdout + stderr };
  }

  async printState() {
    const status = stringify(await this.status());
    const events = (await this.events()).map(({ reason, message }) => `${reason}: ${message}`).join('\n');
    const target = await kubectl(['get', 'pods,events', `--namespace=${this.target}`]);
    console.error(`${this.kind} ${this.name}:\n${status}\n${events}\n${target}`);
  }
}

/** Stores each version's objects in a ConfigMap, and returns the source that reads them. */
export async function versions(name, objectsByVersion) {
  for (const [version, objects] of Object.entries(objectsByVersion)) {
    const metadata = { name: `${name}-${version}`, namespace: 'fitout-system' };
    await kube.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'all.yaml': toYaml([objects].flat()) } });
  }
  return { configMap: { name: `${name}-\${VERSION}` } };
}

export function isReady(pod) {
  return pod.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}
