import type { Condition } from './fields.js';

export const TIMESTAMPS = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| ?[+-]\d\d:?\d\d( UTC)?)?/g;
const ELAPSED_TIMES = /\b(\d+h)?(\d+m\d+(\.\d+)?s|\d+\.\d+m?s)\b/g;
const QUOTE_LIMIT = 350;

export function clip(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** Another controller's words on one line, without the times that would rewrite our status at every check. */
export function quote(message: string): string {
  const steady = clip(message, 4 * QUOTE_LIMIT)
    .replace(TIMESTAMPS, '…')
    .replace(ELAPSED_TIMES, '…');
  return clip(steady.replace(/\s+/g, ' ').trim().replace(/\.$/, ''), QUOTE_LIMIT);
}

/** `Ready is False (Reason): message`, with whichever parts the condition has. */
export function quoteCondition({ type, status, reason, message }: Condition): string {
  return `${type} is ${status}${reason && ` (${quote(reason)})`}${message && `: ${quote(message)}`}`;
}

export function camelCaseOr(reason: string, fallback: string): string {
  return /^[A-Z][A-Za-z0-9]{0,63}$/.test(reason) ? reason : fallback;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Code-unit order, which unlike `localeCompare` is the same on every worker. */
export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
