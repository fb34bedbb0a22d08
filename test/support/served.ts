import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { startOperator } from '../../src/sandbox/operator.js';
import { eventually } from './wait.js';

/** Launches the operator with `--http-address` and a log of its own, every line of which must be JSON. */
export async function launchServed(rig, name, args, env = {}) {
  const logFile = join(rig.dir, `${name}.log`);
  const flags = ['--log-level', 'debug', '--http-address', '127.0.0.1:0'];
  const process = startOperator({ args: [...args, ...flags], env: { ...rig.env, ...env }, logFile });
  rig.stops.push(() => process.stop('SIGKILL'));

  const text = () => readFileSync(logFile, 'utf8');
  const lines = (pattern) =>
    text()
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(({ msg }) => pattern.test(msg));
  const logs = (pattern) =>
    eventually(() => {
      const [line] = lines(pattern);
      expect(line, text()).toBeDefined();
      return line;
    });
  const { port } = await logs(/^Serving/);
  const get = async (path, options) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, options);
    return { code: response.status, body: await response.text() };
  };
  const ready = () => eventually(async () => expect((await get('/readyz')).code, text()).toBe(200));
  return { ...process, port, text, lines, logs, get, ready };
}
