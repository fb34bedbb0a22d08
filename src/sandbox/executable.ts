import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

/** Finds an executable in a PATH-style list of folders. Unlike a shell, it skips empty entries. */
export function findExecutable(file: string, folders = ''): string | undefined {
  return folders
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => resolve(folder, file))
    .find(isExecutable);
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
