import { z } from 'zod';
import { invalid } from '../../api/fault.js';

/** Fills in defaults, or throws an `invalid` fault that names `owner` and each wrong field, but no value. */
export function parseFields<T>(schema: z.ZodType<T>, given: unknown, owner: string, reason: string): T {
  const result = schema.safeParse(given);
  if (result.success) return result.data;
  const issues = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message,
  );
  throw invalid(reason, `${owner}: ${issues.slice(0, 5).join('; ')}.`);
}
