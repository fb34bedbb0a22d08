import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { parseChartIndex } from '../../src/render/parser.js';

const INDEX = `apiVersion: v1
entries:
  "2048":
  - version: 0.1.0
  web-ui:
  - description: |
      web:
    version: 9.0.0
  web:
  - version: 2.0.0
  # A comment
  - version: 1.0.0
  worker:
  - version: 3.0.0
generated: "2025-01-02T03:04:05Z"
`;

async function versions(chart: string, index: string | Buffer): Promise<unknown[]> {
  const entries = await parseChartIndex({ name: 'index.yaml', content: Buffer.from(index) }, chart);
  return entries.map(({ version }) => version);
}

test.each([
  ["Helm's layout", INDEX],
  ['CRLF', INDEX.replaceAll('\n', '\r\n')],
  ['UTF-16', Buffer.from(`\ufeff${INDEX}`, 'utf16le')],
  ['indented lists', stringify(parse(INDEX))],
  ['four spaces', stringify(parse(INDEX), { indent: 4 })],
  ['a repeated key', INDEX.replace('2.0.0', '2.0.0\n    home: a\n    home: b')],
  ['JSON', JSON.stringify(parse(INDEX))],
  ['an alias to another chart', INDEX.replace('0.1.0', '0.1.0\n    x: &x 1').replace('2.0.0', '2.0.0\n    x: *x')],
])("a chart's versions are found in an index with %s", async (_, index) => {
  expect(await versions('2048', index)).toEqual(['0.1.0']);
  expect(await versions('web', index)).toEqual(['2.0.0', '1.0.0']);
  expect(await versions('worker', index)).toEqual(['3.0.0']);
  for (const missing of ['we', 'generated']) {
    await expect(versions(missing, index)).rejects.toThrow(`has no chart named ${missing}.`);
  }
});

test('a file without entries is not an index', async () => {
  await expect(versions('web', 'message: Not Found')).rejects.toThrow('is not the index of a chart repository');
});

test('a file that is not YAML is refused without being quoted', async () => {
  const error = await versions('web', 'token: [s3cret').catch((thrown) => thrown);
  expect(error.message).toBe('index.yaml is not the index of a chart repository: it is not valid YAML.');
});

test('aliases are not expanded, however many copies they stand for', async () => {
  const levels = Array.from({ length: 40 }, (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]`);
  const index = ['a0: &a0 x', ...levels, 'entries: {web: [{version: *a40}, {version: 1.0.0}]}'].join('\n');
  expect(await versions('web', index)).toEqual(['', '1.0.0']);
});
