import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';
import { exec, images, SERVERS } from './cluster.js';
import { service, workload } from './workloads.js';

/** A Git server. It runs in Fitout's image, which has the Node and the git that it needs. */
export function gitServer() {
  const script = readFileSync(join(import.meta.dirname, '../fixtures/git-server.js'), 'utf8');
  const container = { image: images.fitout, command: ['node', '--input-type=module', '--eval', script] };
  const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 };
  return [workload('Deployment', 'v1', { name: 'git', ...container, readinessProbe }), service('git', 8080)];
}

/** Commits files to a repository on the Git server under a tag, and returns an Addon's source for any tag. */
export async function publish(repository, tag, files) {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name }, content);
  archive.finalize();
  const script = `mkdir -p "/data/$0" && cd "/data/$0" && tar -x && git init -q -b main && git add . &&
    git -c user.name=test -c user.email=test@example.com commit -q -m "$1" && git tag "$1"`;
  await exec(SERVERS, 'deploy/git', ['sh', '-c', script, repository, tag], await buffer(archive));
  return { git: { url: `http://git.${SERVERS}:8080/${repository}`, ref: '${VERSION}' } };
}
