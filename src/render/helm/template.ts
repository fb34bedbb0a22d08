import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { invalid } from '../../api/fault.js';
import type { KubeClient } from '../../kube/client.js';
import { redact } from '../../kube/faults.js';
import { stringifyJson } from '../../kube/json.js';
import type { Manifest, ManifestFile } from '../manifests.js';
import { parseManifests } from '../parser.js';
import { errorTextOf, forGoYaml, inWorkspace } from '../program.js';
import type { Values } from '../values.js';
import type { Capabilities } from './capabilities.js';
import { Relay } from './relay.js';
import { runHelm } from './run.js';

/** What decides a chart's output, apart from the chart, its lookups and chance. */
export interface Invocation {
  releaseName: string;
  namespace: string;
  values: Values;
  /** 1 is an install, and anything higher an upgrade. */
  revision: number;
  capabilities: Capabilities;
  skipSchemaValidation: boolean;
}

export interface Templating extends Invocation {
  /** How messages name the chart. */
  name: string;
  archive: Buffer;
  /** For `lookup`. */
  client?: KubeClient;
  /** What `lookup` finds in Secrets, and the chart then prints, is added to these. */
  secrets: string[];
}

/** A release as Helm prints it and stores it. */
export interface HelmRelease {
  version: number;
  manifest?: string;
  hooks?: { path: string; manifest: string }[];
  config?: Values;
  info?: { status?: string };
  chart?: { metadata?: { name?: string; version?: string } };
}

/** The objects and hooks of a dry run of `helm install` or `helm upgrade`. Only an upgrade can be given a revision. */
export async function renderTemplates(templating: Templating): Promise<Manifest[]> {
  const command = templating.revision > 1 ? ['upgrade', '--reset-values'] : ['install'];
  const output = await helm([...command, '--output=json'], templating);
  return manifestsOf(JSON.parse(output) as HelmRelease, templating.name);
}

/** The objects in the `crds/` of the chart and of the subcharts that are switched on. */
export async function renderDefinitions(templating: Templating): Promise<Manifest[]> {
  const upgrade = templating.revision > 1 ? ['--is-upgrade'] : [];
  const output = await helm(['template', '--include-crds', '--no-hooks', ...upgrade], templating);
  const files = bySource(output).filter(({ name }) => /^[^/]+\/(?:charts\/[^/]+\/)*crds\//.test(name));
  return parseManifests(templating.name, files);
}

export function manifestsOf({ manifest = '', hooks }: HelmRelease, name: string): Promise<Manifest[]> {
  const hookFiles = (hooks ?? []).map(({ path, manifest: content }) => ({ name: path, content }));
  return parseManifests(name, [...bySource(manifest), ...hookFiles]);
}

/** Helm heads each part of its output with the file that it came from. */
function bySource(output: string): ManifestFile[] {
  return output.split(/^---\n(?=# Source: )/m).map((part) => {
    const [heading = '', name = 'the rendered chart'] = /^# Source: (.*)\n/.exec(part) ?? [];
    return { name, content: part.slice(heading.length) };
  });
}

async function helm(command: string[], templating: Templating): Promise<string> {
  const { name, releaseName, namespace, revision, skipSchemaValidation } = templating;
  const relay = new Relay(templating.capabilities, templating.client);
  // With its memory driver, Helm takes the release's past from a file and neither validates nor reads the objects.
  const chart = { metadata: { apiVersion: 'v2', name: 'earlier', version: '0.0.0' } };
  const past = { name: releaseName, namespace, version: revision - 1, info: { status: 'deployed' }, chart };
  try {
    return await inWorkspace(async (workspace) => {
      await writeFile(join(workspace, 'kubeconfig'), await relay.start(), { mode: 0o600 });
      await writeFile(join(workspace, 'releases.json'), JSON.stringify(revision > 1 ? [past] : []));
      await writeFile(join(workspace, 'chart.tgz'), templating.archive);
      const { ok, stdout, stderr } = await runHelm({
        args: [
          ...[...command, '--dry-run=server', `--namespace=${namespace}`, '--values=-', '--qps=1000'],
          ...(skipSchemaValidation ? ['--skip-schema-validation'] : []),
          ...['--', releaseName, './chart.tgz'],
        ],
        env: { HELM_DRIVER: 'memory', HELM_MEMORY_DRIVER_DATA: 'releases.json' },
        input: forGoYaml(stringifyJson(templating.values)),
        workspace,
        what: `Rendering ${name}`,
      });
      if (relay.failure) throw relay.failure;
      templating.secrets.push(...relay.secrets.filter((secret) => redact(stdout, [secret]) !== stdout));
      if (ok) return stdout;
      const complaint = errorTextOf(stderr, [...templating.secrets, ...relay.secrets], workspace);
      throw invalid(
        stderr.includes('specifications of the schema') ? 'InvalidValues' : 'InvalidChart',
        `${name}: ${complaint}.`,
      );
    });
  } finally {
    relay.stop();
  }
}
