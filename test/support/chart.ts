import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { startOperator } from '../../src/sandbox/operator.js';
import { freePort } from '../../src/sandbox/ports.js';
import { run } from './programs.js';
import { eventually } from './wait.js';

export const CHART = join(import.meta.dirname, '../../deploy/chart');
const NAMESPACE = 'fitout-system';

/** The chart on a rig's management cluster, through the real Helm. */
export class Release {
  constructor(rig) {
    this.rig = rig;
  }

  helm(args, input) {
    const env = { PATH: process.env.PATH, HOME: this.rig.dir, KUBECONFIG: this.rig.management.cluster.kubeconfigPath };
    return run(this.rig.programs.helm, ['--namespace', NAMESPACE, ...args], {
      env,
      input,
    });
  }

  /** With the two values that have no default. */
  withValues(args, values = {}) {
    const temporal = { address: this.rig.temporal.address, ...values.temporal };
    const all = { image: { repository: 'registry.example.com/fitout' }, ...values, temporal };
    return this.helm([...args, '--values', '-'], JSON.stringify(all));
  }

  async install(values, { chart = CHART, flags = [] } = {}) {
    const result = await this.withValues(['upgrade', '--install', 'fitout', chart, ...flags], values);
    expect(result.code, result.stderr).toBe(0);
    return result;
  }

  async render(values) {
    const { code, stdout, stderr } = await this.withValues(['template', 'fitout', CHART], values);
    expect(code, stderr).toBe(0);
    return parseAllDocuments(stdout).map((document) => document.toJS());
  }

  /**
   * Does what a kubelet would for one pod of a Deployment, and waits for its readiness probe. The process gets the
   * pod's arguments, variables, files and identity. Only its mount paths and its port are moved.
   */
  async startPod(half) {
    const { management, dir, stops } = this.rig;
    const pod = (await management.get('Deployment', `${NAMESPACE}/fitout-${half}`)).spec.template.spec;
    const [container] = pod.containers;
    const root = await mkdtemp(join(dir, `${half}-`));
    for (const { name, mountPath } of container.volumeMounts) {
      await this.#mount(
        pod.volumes.find((volume) => volume.name === name),
        join(root, mountPath),
      );
    }

    const { path, port } = container.readinessProbe.httpGet;
    const { containerPort } = container.ports.find(({ name }) => name === port);
    const address = `127.0.0.1:${await freePort()}`;
    const mounts = new RegExp(`(?<=^|=)(${container.volumeMounts.map(({ mountPath }) => mountPath).join('|')})`);
    const move = (text) => text.replace(mounts, `${root}$1`).replace(`=:${containerPort}`, `=${address}`);
    const env = { PATH: this.rig.env.PATH, KUBECONFIG: join(root, 'kubeconfig') };
    await writeFile(env.KUBECONFIG, await this.#kubeconfigOf(pod.serviceAccountName));
    for (const { name, value, valueFrom } of container.env) {
      env[name] = valueFrom ? await this.#secretValue(valueFrom.secretKeyRef) : move(value);
    }

    const logFile = join(root, 'log');
    const { stop, exited } = startOperator({ args: container.args.map(move), env, logFile });
    stops.push(() => stop('SIGKILL'));
    const get = (what) => fetch(`http://${address}${what}`);
    const ready = eventually(async () => {
      const response = await get(path);
      expect(response.status, await response.text()).toBe(200);
    });
    if (await Promise.race([ready, exited])) throw new Error(`The ${half} exited: ${await readFile(logFile, 'utf8')}`);
    return { container, env, get, stop };
  }

  async #mount({ projected }, folder) {
    await mkdir(folder, { recursive: true });
    const write = async (path, content) => {
      await mkdir(dirname(join(folder, path)), { recursive: true });
      await writeFile(join(folder, path), content);
    };
    for (const { secret, configMap } of projected?.sources ?? []) {
      for (const { key, path } of secret?.items ?? []) await write(path, await this.#secretValue({ ...secret, key }));
      const stored = configMap && (await this.rig.management.get('ConfigMap', `${NAMESPACE}/${configMap.name}`));
      for (const [key, content] of Object.entries(stored?.data ?? {})) await write(key, content);
    }
  }

  async #secretValue({ name, key }) {
    const { data } = await this.rig.management.get('Secret', `${NAMESPACE}/${name}`);
    return Buffer.from(data[key], 'base64').toString();
  }

  async #kubeconfigOf(account) {
    const { management } = this.rig;
    const config = parse(management.cluster.kubeconfig);
    config.users[0].user = { token: (await management.kubectl(['-n', NAMESPACE, 'create', 'token', account])).trim() };
    return stringify(config);
  }
}
