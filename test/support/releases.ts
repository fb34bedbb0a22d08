// The recordings under test/releases, which `npm run record` makes.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';

const FOLDER = join(import.meta.dirname, '../releases');

export function writeRelease(folder, { histories, objects, surface }) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries({ histories, objects }))
    writeFileSync(join(folder, `${name}.json.gz`), gzipSync(JSON.stringify(content), { level: 9 }));
  // One name a line, so that two releases can be compared with diff.
  const lines = Object.entries(surface).map((entry) => entry.map((part) => JSON.stringify(part)).join(': '));
  writeFileSync(join(folder, 'surface.json'), `{\n${lines.join(',\n')}\n}\n`);
}

export function releases() {
  const versions = readdirSync(FOLDER).filter((name) => !name.startsWith('.'));
  return versions.map((version) => {
    const read = (name) => readFileSync(join(FOLDER, version, name));
    return {
      version,
      histories: JSON.parse(gunzipSync(read('histories.json.gz'))),
      objects: JSON.parse(gunzipSync(read('objects.json.gz'))),
      surface: JSON.parse(read('surface.json')),
    };
  });
}

export function named(objects, kind, name) {
  return objects.find((object) => object.kind === kind && object.metadata.name === name);
}
