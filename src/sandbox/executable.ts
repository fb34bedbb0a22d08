import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

/** Searches a list of folders written like PATH. Unlike a shell, it does not take an empty entry for the current folder. */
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
