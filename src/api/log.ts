type Write = (fields: object, message: string) => void;

/** The part of pino that the operator uses. Fields may name objects, but never hold their content. */
export interface Log {
  debug: Write;
  info: Write;
  warn: Write;
  error: Write;
}
