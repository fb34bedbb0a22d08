import { invalid, type Fault } from '../../api/fault.js';

/** A line of a file. Documents and lines count from 1, and lines count through the whole file. */
export interface Location {
  file: string;
  document: number;
  line: number;
}

/** Keys and list indexes, from the top of a document. */
export type Path = readonly (string | number)[];

/** One document as plain data. */
export interface ParsedDocument {
  value: unknown;
  /** The location of a field, or else of the nearest enclosing field whose line is known. */
  locate(path: Path): Location;
}

export const MAX_DEPTH = 200;
export const TOO_DEEP = `maps and lists are nested more than ${MAX_DEPTH} deep`;

export function describeLocation({ file, document, line }: Location): string {
  return `${file}, document ${document}, line ${line}`;
}

/** The fault for a bad manifest. Manifests hold secrets, so `cause` must quote no source text and no value. */
export function malformed(location: Location, cause: string): Fault {
  return invalid('InvalidManifest', `${describeLocation(location)}: ${cause}`);
}

export function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
