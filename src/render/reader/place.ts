import { invalid, type Fault } from '../../api/fault.js';

/** A line of a file. Documents and lines count from 1, and lines count through the whole file. */
export interface Place {
  file: string;
  document: number;
  line: number;
}

/** Keys and list indexes, from the top of a document. */
export type Path = readonly (string | number)[];

/** One document as plain data. */
export interface Content {
  value: unknown;
  /** Where a field is written, or else the nearest thing around it whose line is known. */
  placeOf(path: Path): Place;
}

export const MAX_DEPTH = 200;
export const TOO_DEEP = `maps and lists are nested more than ${MAX_DEPTH} deep`;

export function describePlace({ file, document, line }: Place): string {
  return `${file}, document ${document}, line ${line}`;
}

/** Manifests hold secrets, so `cause` must quote no source text and no value. */
export function malformed(place: Place, cause: string): Fault {
  return invalid('InvalidManifest', `${describePlace(place)}: ${cause}`);
}

export function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
