// Turns an `ApiError` into a `Fault` whose message is safe for status, events, logs and workflow history. The API
// server quotes the values that it rejects, so values are removed. For a Secret, only the names of fields are kept.
import { Fault, refusal } from '../api/fault.js';
import { describe, type ObjectRef } from '../api/object.js';
import { ApiError, isSchemaMismatch, type Cause } from './errors.js';

type ObjectName = Omit<ObjectRef, 'apiVersion'>;

const MAX_MESSAGE_LENGTH = 700;
/** Shorter secrets are not redacted, because they would match ordinary words. */
const MIN_SECRET_LENGTH = 4;
/** A shorter prefix of a secret is not redacted: it is often a host name or a path that the message needs. */
const MIN_PREFIX_LENGTH = 24;

/** Returns a `.catch` handler that rethrows an `ApiError` as a `Fault` that names the object. */
export function rethrowAsFault(object: ObjectName, secrets: string[] = []): (error: unknown) => never {
  return (error) => {
    throw error instanceof ApiError ? faultFromApiError(error, object, secrets) : error;
  };
}

/** Returns an `invalid` fault if the object is malformed, and otherwise a refusal. `secrets` are redacted from it. */
export function faultFromApiError(error: ApiError, object: ObjectName, secrets: string[] = []): Fault {
  const text = redact(explanationOf(error, object.kind === 'Secret', secrets), secrets)
    .replace(/\s+/g, ' ')
    .replace(/\.$/, '');
  const message = `${describe(object)}: ${text.length > MAX_MESSAGE_LENGTH ? `${text.slice(0, MAX_MESSAGE_LENGTH)}…` : text}.`;
  return isMalformed(error) ? new Fault('invalid', 'InvalidManifest', message) : refusal(reasonOf(error), message);
}

/** Whether the object itself is invalid, as opposed to valid but rejected by admission, RBAC or a quota. */
export function isMalformed(error: ApiError): boolean {
  if (isAdmissionDenial(error)) return false;
  return (
    isSchemaMismatch(error) || [400, 413].includes(error.code) || (error.code === 422 && causesOf(error).length > 0)
  );
}

/** Returns the error's causes that name a field. */
export function causesOf({ status }: ApiError): Cause[] {
  return (status.details?.causes ?? []).filter((cause) => cause.field);
}

/**
 * Replaces each secret with `***`, whether it appears as it is, in base64, or with JSON escapes. The prefix of a long
 * secret is replaced too, since the program that quoted it may have truncated it.
 */
export function redact(text: string, secrets: string[]): string {
  const forms = secrets
    .flatMap((secret) => [secret, secret.trim()])
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap((secret) => [secret, Buffer.from(secret).toString('base64'), JSON.stringify(secret).slice(1, -1)])
    .sort((a, b) => b.length - a.length);
  return forms.reduce(
    redactPrefix,
    forms.reduce((rest, secret) => rest.replaceAll(secret, '***'), text),
  );
}

function redactPrefix(text: string, secret: string): string {
  if (secret.length <= MIN_PREFIX_LENGTH) return text;
  const [before = '', ...tails] = text.split(secret.slice(0, MIN_PREFIX_LENGTH));
  const rests = tails.map((tail) => {
    let matched = 0;
    while (matched < tail.length && tail[matched] === secret[MIN_PREFIX_LENGTH + matched]) matched++;
    return tail.slice(matched);
  });
  return [before, ...rests].join('***');
}

/** Redacts the message of a `Fault`. Any other error is returned unchanged. */
export function redactFault(error: unknown, secrets: string[]): unknown {
  return error instanceof Fault ? new Fault(error.faultClass, error.reason, redact(error.message, secrets)) : error;
}

/**
 * Whether an admission webhook or policy denied the request. A MutatingAdmissionPolicy's message says only "policy".
 */
function isAdmissionDenial({ status }: ApiError): boolean {
  return /admission webhook .* denied|ValidatingAdmissionPolicy .* denied|\bpolicy ['"].* denied request/.test(
    status.message ?? '',
  );
}

function reasonOf(error: ApiError): string {
  if (isAdmissionDenial(error)) return 'AdmissionDenied';
  if (error.status.message?.includes('failed calling webhook')) return 'WebhookFailed';
  if (error.status.message?.includes('exceeded quota')) return 'QuotaExceeded';
  if (error.code >= 500) return 'ServerError';
  return { 403: 'Forbidden', 404: 'NotFound', 409: 'Conflict' }[error.code] ?? 'Refused';
}

/** Returns the server's explanation without the values that it quotes. */
function explanationOf(error: ApiError, isSecret: boolean, secrets: string[]): string {
  const message = redact(error.status.message ?? error.message, secrets);
  if (isSchemaMismatch(error)) {
    return message
      .replace(/^failed to create typed patch object \(.*?\): (errors:)?/, '')
      .replace(/^failed to convert new object .* Kind=\w+: /, '')
      .replace(/,? got .*/g, '')
      .trim();
  }
  const causes = isAdmissionDenial(error) ? [] : causesOf(error);
  if (causes.length > 0) {
    return causes
      .slice(0, 5)
      .map(({ field = '', message = '' }) => `${field}: ${withoutValue(message)}`)
      .join('; ');
  }
  if (isSecret && isAdmissionDenial(error)) return message.replace(/(denied (the )?request).*/s, '$1');
  // The server echoes the whole of a patch that it cannot decode, so for a Secret none of that message is kept.
  return isSecret && [400, 422].includes(error.code) ? 'the API server cannot decode it' : withoutValue(message);
}

/** `Invalid value: {…}: field is immutable` becomes `Invalid value: field is immutable`. */
function withoutValue(message: string): string {
  const match = /(Invalid|Unsupported|Duplicate) value: |Not found: /.exec(message);
  if (!match) return message;
  const start = match.index + match[0].length;
  let depth = 0;
  // The value is a string, a number, or a structure in JSON or Go syntax. It ends at the first colon outside it.
  for (const token of message.slice(start).matchAll(/"(?:[^"\\]|\\.)*"|[[{(]|[\]})]|: /gs)) {
    if ('[{('.includes(token[0])) depth++;
    else if (']})'.includes(token[0])) depth--;
    else if (token[0] === ': ' && depth === 0) return message.slice(0, start) + message.slice(start + token.index + 2);
  }
  return message.slice(0, start - 2);
}
