import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { readChartEntries } from '../../src/render/helm/repository-index.js';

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
  const entries = await readChartEntries({ repository: new URL('https://charts.test'), chart }, Buffer.from(index));
  return entries.map(({ version }) => version);
}

test.each([
  ["Helm's layout", INDEX],
  ['CRLF', INDEX.replaceAll('\n', '\r\n')],
  ['UTF-16', Buffer.from(`\ufeff${INDEX}`, 'utf16le')],
  ['indented lists', stringify(parse(INDEX))],
  ['four spaces', stringify(parse(INDEX), { indent: 4 })],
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

test.each(['\n', '\r\n'])("other charts' entries are not parsed when lines end in %j", async (lineEnd) => {
  const index = INDEX.replace('3.0.0', '@broken').replaceAll('\n', lineEnd);
  expect(await versions('web', index)).toEqual(['2.0.0', '1.0.0']);
});

test('a file without entries is not an index', async () => {
  await expect(versions('web', 'message: Not Found')).rejects.toThrow('is not the index of a chart repository');
});
