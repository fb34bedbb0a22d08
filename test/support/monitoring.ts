import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { onPath } from './programs.js';

const DEPLOY = join(import.meta.dirname, '../../deploy');
export const ALERTS_FILE = join(DEPLOY, 'monitoring/alerts.yaml');

export const alertRules = () => parse(readFileSync(ALERTS_FILE, 'utf8')).groups.flatMap(({ rules }) => rules);

export function dashboardQueries() {
  const { panels } = JSON.parse(readFileSync(join(DEPLOY, 'monitoring/dashboard.json'), 'utf8'));
  return panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m')));
}

/** Parses a Prometheus scrape. Each sample is one object with `name`, `value` and its labels. */
export function samplesOf(text) {
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    ...Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1))),
    name,
    value: Number(value),
  }));
}

/** The path of Lua 5.1, the version that Argo CD embeds, if it is installed. */
export const LUA = onPath('lua5.1');

/** Runs the shipped Argo CD health check on an object, without the Lua libraries that Argo CD disables. */
export function argoHealth(object) {
  const { data } = parse(readFileSync(join(DEPLOY, 'argocd/health.yaml'), 'utf8'));
  const input = `
    local check = assert(loadstring(${luaOf(data[`resource.customizations.health.fitout.dev_${object.kind}`])}))
    getmetatable("").__index = nil
    local health = setfenv(check, { obj = ${luaOf(object)}, ipairs = ipairs, pairs = pairs })()
    io.write(health.status, "\\n", health.message)`;
  const { status: code, stdout, stderr } = spawnSync(LUA, ['-'], { input, encoding: 'utf8' });
  if (code !== 0) throw new Error(stderr);
  const [status, ...message] = stdout.split('\n');
  return { status, message: message.join('\n') };
}

function luaOf(value) {
  if (value === null || value === undefined) return 'nil';
  if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
  if (typeof value !== 'object') return String(value);
  if (Array.isArray(value)) return `{${value.map(luaOf).join(',')}}`;
  return `{${Object.entries(value).map(([key, item]) => `[${luaOf(key)}]=${luaOf(item)}`)}}`;
}
