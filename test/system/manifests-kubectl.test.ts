import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { devNull } from 'node:os';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { Fault } from '../../src/api/fault.js';
import { parseJson, stringifyJson } from '../../src/kube/json.js';
import { readManifests } from '../../src/render/manifests.js';
import { ensurePrograms } from '../../src/sandbox/programs.js';
import { corpus, readCorpus } from '../support/corpus.js';

type Text = string | Uint8Array;

let kubectl: string;
beforeAll(async () => {
  ({ kubectl } = await ensurePrograms());
});

/** An empty local patch prints each object as it was read, and needs no server. */
function readByKubectl(input: Text): unknown[] | 'refused' {
  const args = ['patch', '--local', '--type=merge', '--patch={}', '--output=json', '--filename=-'];
  const env = { KUBECONFIG: devNull, KUBERC: 'off' };
  const { status, stdout, error } = spawnSync(kubectl, args, { input, env, encoding: 'utf8', maxBuffer: 2 ** 28 });
  if (status === null) throw error ?? new Error('kubectl was killed');
  return status === 0 ? stdout.split(/(?<=\n\})\n(?=\{)/).map(parseJson) : 'refused';
}

/** Goes through JSON as well, so that the comparison is of what a server would be sent. */
function readByFitout(content: Text): unknown[] | 'refused' {
  try {
    return readManifests({ name: 'test', content }).map(({ object }) => parseJson(stringifyJson(object)));
  } catch (error) {
    if (error instanceof Fault) return 'refused';
    throw error;
  }
}

function expectSameObjects(content: Text): void {
  const expected = readByKubectl(content);
  expect(expected).not.toBe('refused');
  expect(readByFitout(content)).toEqual(expected);
}

const thing = (body = '', name = 'a'): string => `apiVersion: v1\nkind: Thing\nmetadata:\n  name: ${name}\n${body}\n`;
const json = (rest = ''): string => `{"apiVersion":"v1","kind":"Thing","metadata":{"name":"a"}${rest}}`;
const utf16 = (text: string): Buffer => Buffer.from(`\ufeff${text}`, 'utf16le');

const SCALARS = `
  y Y yes Yes YES yEs n N no No NO on On ON oN off Off OFF true True TRUE tRUE false False
  0 -0 +0 00 0644 -0644 0o644 0O644 089 0_8 0x1F 0X1f -0x1f 0x 0x_1 0b101 0B1 -0b101 0b-1 0b2 1_000 1__0 1_ _1 +1 -_1
  1.10 1. .5 -.5 +.5 ._5 .5_0 .5__0 1_0.5 1e3 1E3 1e+3 1e-5 .5e1 1e 1e7 1e18 1e21 1e38 1e39 1e999 -0.0 0.1 100000.0 1000000.0
  3.14159265358979 0x1p2 1.2.3 12:30 190:20:30 = 2024-01-02 2024-01-02T03:04:05Z 1Gi 100m inf nan .iNF
  9007199254740991 9007199254740993 9223372036854775807 -9223372036854775808 -9223372036854775809 18446744073709551616
`
  .trim()
  .split(/\s+/);

describe('kubectl and Fitout read the same objects from', () => {
  test.each<[string, Text]>([
    ['scalars', thing(`v:\n${SCALARS.map((scalar) => `- ${scalar}\n`).join('')}`)],
    ['scalars as keys', thing(`v:\n${SCALARS.map((scalar) => `- ${scalar}: x\n`).join('')}`)],
    ['nulls and uint64', thing('v: [~, null, Null, NULL, nULL, "null", 9223372036854775808, 0xFFFFFFFFFFFFFFFF]')],
    ['infinite keys', thing('v: {.inf: 1, -.Inf: 2, .NaN: 3}')],
    ['tags', thing('v: [!!str 1, !!int "0x10", !!float 1, !!bool "yes", !!null "", !!binary aGk=, !x 1, ! 2]')],
    ['more tags', thing('a: !!timestamp 2024-01-02\nb: !!set {x, z}\nc: !!omap [{x: 1}]\nd: !x {e: 1}\nf: !!str')],
    ['anchors', thing('a: &x {b: &k c}\nd: *x\n*k : 1\ne: &x 2\nf: *x\ng: &m [*x]\nh: &x 3\ni: *m')],
    ['merges', thing('a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\nc: {q: 0, <<: [*a, *b], r: 3}\nd: {"<<": *a}\ne: <<')],
    ['a tagged merge', thing('a: {!!merge <<: {b: 1}}')],
    ['repeated keys', thing('a: {b: 1}\na: {c: 2}')],
    ['__proto__', thing('a: {__proto__: {b: 1}, constructor: 2}')],
    ['block strings', thing('a: |\n  x\n  ---\n  z\nb: >-\n  x\n  z\n\n   w\nc: |+\n  x\n\nd: |2\n    x\ne: |#c\n  x')],
    ['a block string with no last line feed', thing('a: |\n  x').trimEnd()],
    ['escapes', thing(String.raw`a: "\x41\u00e9\U0001F600\e\0\ \_\'\\'"`)],
    ['brackets that are not indented', thing('a:\n  b: [1,\n2, {c: d,\ne: f\n}\n]\n  g:\n  - [h,\n  i]\n  - j')],
    ['quotes that are not indented', thing('a:\n  b: "x\ny"\n  c: \'x\n  y\n\nz\'\n  d: |\n    e\n  f: 1')],
    ['comments with no space', thing('a: "x"#c\nb: [1]#c\nc: x#y')],
    ['tabs', thing('a:\tb\t# c\nd: [1,\t2]\ne: |\n  f\n  \tg')],
    ['colons that end a word in brackets', thing('a: [remote:, b:]\nc: {d: e:, f:, "g":}')],
    ['URLs in brackets', thing('a: [http://x:80/y, a:b]')],
    ['empty documents', `---\n---\n# c\n---\n${thing()}---\nnull\n---\n\n---\n${thing('', 'b')}---\n`],
    ['padded separators', `${thing()}--- \t\n${thing('', 'b')}--- # c\n${thing('', 'c')}---#c\n${thing('', 'd')}`],
    ['end markers', `${thing()}...\n---\n${thing('', 'b')}...\n# c\n`],
    ['CRLF', `${thing('a: |\n  x\n  y')}---\n${thing('', 'b')}`.replaceAll('\n', '\r\n')],
    ['byte order marks', `\ufeff${thing()}---\n\ufeff${thing('', 'b')}`],
    ['UTF-16LE', utf16(`${thing('a: é😀')}---\n${thing('', 'b')}`)],
    ['UTF-16BE', utf16(thing('a: é😀')).swap16()],
    ['Latin-1 in a comment', Buffer.from(thing('# é'), 'latin1')],
    ['JSON', json(',"a":[1.0,"yes","\\ud83d\\ude00\\/"],"b":1,"b":2')],
    ['JSON with exact numbers', json(',\n\t"a":[9007199254740993,1e3,1e18,-0],\n\t"b":1,"b":"\\ud83d\\ude00"')],
    ['JSON in a row', `${json()}${json(',"a":"}\\"{"')}\n\n${json()}`],
    ['JSON between separators', `${json()}\n---\n${json()}\n---\n${thing()}`],
    ['YAML that starts with a brace', '{apiVersion: v1, kind: Thing, metadata: {name: a}, v: yes}'],
    ['a List', `apiVersion: v1\nkind: List\nmetadata: {name: l}\nitems: [${json()}, ${json()}]`],
    ['a RoleList', `apiVersion: r/v1\nkind: RoleList\nitems: [{metadata: {name: a}}, ${json()}]`],
    [
      'empty Lists',
      `apiVersion: v1\nkind: List\nitems:\n---\napiVersion: v1\nkind: PodList\nitems: []\n---\n${thing()}`,
    ],
    ['a kind that ends in List', thing('spec: {items: [1]}').replace('Thing', 'AllowList')],
  ])('%s', (_, content) => expectSameObjects(content));

  test('scalars made of the characters of numbers', () => {
    const unit = fc.constantFrom(...'0011789__..+-eExXobf:');
    const scalars = fc
      .sample(fc.string({ unit, minLength: 1, maxLength: 7 }), { seed: 1, numRuns: 10_000 })
      .filter((text) => text !== '-' && !text.endsWith(':'));
    expectSameObjects(thing(`v:\n${scalars.map((text) => `- ${text}: ${text}\n`).join('')}`));
  });

  test('generated documents in each style', () => {
    const values = fc.sample(fc.jsonValue({ maxDepth: 3 }), { seed: 2, numRuns: 300 });
    const styles = ['QUOTE_DOUBLE', 'QUOTE_SINGLE', 'BLOCK_FOLDED', 'BLOCK_LITERAL'] as const;
    const documents = styles.map((defaultStringType) =>
      thing(stringify({ values }, { defaultStringType, defaultKeyType: 'QUOTE_DOUBLE', lineWidth: 30 })),
    );
    expectSameObjects(documents.join('---\n'));
  });

  const files = corpus ? readdirSync(corpus, { recursive: true, encoding: 'utf8' }) : [];
  test.skipIf(!corpus)('every manifest of the corpus', () => {
    const manifests = files.filter((path) => path.endsWith('.yaml') && !path.startsWith('charts'));
    expect(manifests).not.toEqual([]);
    for (const path of manifests) expectSameObjects(readCorpus(path));
  });
});

test.each<[string, Text]>([
  ['infinity', thing('a: .inf')],
  ['a null key', thing('~: 1')],
  ['a uint64 key', thing('9223372036854775808: 1')],
  ['a map as a key', thing('a: {{ .Values.b }}')],
  ['a wrong tag', thing('a: !!int x')],
  ['bad binary', thing('a: !!binary x')],
  ['an alias with no anchor', thing('a: *b')],
  ['an anchor of another document', `${thing('a: &b 1')}---\n${thing('a: *b')}`],
  ['an alias inside its anchor', thing('a: &b [*b]')],
  ['a merge of a scalar', thing('<<: 1')],
  ['tab indentation', thing('a:\n\tb: 1')],
  ['a control character', thing('a: "\x01"')],
  ['an unknown escape', thing('a: "\\d"')],
  ['an open quote', thing('a: "b\nc: d')],
  ['an open bracket', thing('a: [b\nc: d')],
  ['a placeholder in brackets', thing('a: [${B}]')],
  ['text after a separator', `${thing()}--- ${json()}`],
  ['a directive', `%YAML 1.1\n---\n${thing()}`],
  ['an empty map', `${thing()}---\n{}`],
  ['a JSON array', `[${json()}]`],
  ['JSON that is cut short', `${json()}${json()}${json().slice(0, -1)}`],
  ['a null item', 'apiVersion: v1\nkind: List\nitems: [null]'],
  ['an item with half a type', 'apiVersion: v1\nkind: PodList\nitems: [{apiVersion: v1, metadata: {name: a}}]'],
  ['HTML', '<!DOCTYPE html>\n<html></html>'],
  ['UTF-16 with no mark', Buffer.from(thing(), 'utf16le')],
])('kubectl and Fitout both refuse %s', (_, content) => {
  expect([readByKubectl(content), readByFitout(content)]).toEqual(['refused', 'refused']);
});
