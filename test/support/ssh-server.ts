import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import ssh2 from 'ssh2';

export const newKey = () => ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 });

/** Serves the Git repositories below `root` over ssh, on loopback, to the holder of one key. */
export async function startSshGit({ stops }, root) {
  const [host, user] = [newKey(), newKey()];
  const allowed = ssh2.utils.parseKey(user.public).getPublicSSH();
  const server = new ssh2.Server({ hostKeys: [host.private] }, (client) => {
    client.on('error', () => undefined);
    client.on('authentication', (attempt) =>
      attempt.key?.data.equals(allowed) ? attempt.accept() : attempt.reject(['publickey']),
    );
    client.on('session', (acceptSession) => {
      acceptSession().on('exec', (accept, _reject, { command }) => {
        const channel = accept();
        const git = spawn('git', ['upload-pack', join(root, /'(.*)'/.exec(command)[1])]);
        channel.pipe(git.stdin.on('error', () => undefined));
        git.stdout.pipe(channel, { end: false });
        git.on('close', (code) => {
          channel.exit(code);
          channel.end();
        });
      });
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  stops.push(() => server.close());
  const { port } = server.address();
  return {
    url: `ssh://git@127.0.0.1:${port}`,
    identity: user.private,
    knownHosts: (key = host) => `[127.0.0.1]:${port} ${key.public}`,
  };
}
