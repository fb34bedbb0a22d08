// Turns an API server's refusal into words that may go into status, events, logs and workflow history. The server
// quotes what it rejects, so values are cut out; about a Secret, only the fields' names are kept.
import { Fault, refusal } from '../api/fault.js';
import { describe, type ObjectRef } from '../api/object.js';
import { ApiError, isSchemaMismatch, type Cause } from './errors.js';

type About = Omit<ObjectRef, 'apiVersion'>;

const MAX_LENGTH = 700;
/** Shorter secrets would match ordinary words. */
const MIN_SECRET_LENGTH = 4;
/** A shorter beginning is often a host name or a path that messages also have for their own reasons. */
const MIN_BEGINNING_LENGTH = 24;

/** For `.catch`: rethrows an `ApiError` as a refusal that names the object. */
export function rethrowAsFault(about: About, secrets: string[] = []): (error: unknown) => never {
  return (error) => {
    throw error instanceof ApiError ? faultFromApiError(error, about, secrets) : error;
  };
}

export function faultFromApiError(error: ApiError, about: About, secrets: string[] = []): Fault {
  const words = redact(wordsOf(error, about.kind === 'Secret', secrets), secrets)
    .replace(/\s+/g, ' ')
    .replace(/\.$/, '');
  const message = `${describe(about)}: ${words.length > MAX_LENGTH ? `${words.slice(0, MAX_LENGTH)}…` : words}.`;
  return isMalformed(error) ? new Fault('invalid', 'InvalidManifest', message) : refusal(reasonOf(error), message);
}

/** Whether the object is wrong in itself, as opposed to unwelcome. */
export function isMalformed(error: ApiError): boolean {
  if (isDenial(error)) return false;
  return (
    isSchemaMismatch(error) || [400, 413].includes(error.code) || (error.code === 422 && causesOf(error).length > 0)
  );
}

export function causesOf({ status }: ApiError): Cause[] {
  return (status.details?.causes ?? []).filter((cause) => cause.field);
}

/**
 * Removes the given secrets, as they are, in base64, and as a quoted string would hold them. It also removes the
 * beginning of a long one, since whoever quoted it may have cut it short.
 */
export function redact(text: string, secrets: string[]): string {
  const forms = secrets
    .flatMap((secret) => [secret, secret.trim()])
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap((secret) => [secret, Buffer.from(secret).toString('base64'), JSON.stringify(secret).slice(1, -1)])
    .sort((a, b) => b.length - a.length);
  return forms.reduce(
    withoutBeginning,
    forms.reduce((rest, secret) => rest.replaceAll(secret, '***'), text),
  );
}

function withoutBeginning(text: string, secret: string): string {
  if (secret.length <= MIN_BEGINNING_LENGTH) return text;
  const [before = '', ...afters] = text.split(secret.slice(0, MIN_BEGINNING_LENGTH));
  const rests = afters.map((after) => {
    let shared = 0;
    while (shared < after.length && after[shared] === secret[MIN_BEGINNING_LENGTH + shared]) shared++;
    return after.slice(shared);
  });
  return [before, ...rests].join('***');
}

export function redactFault(error: unknown, secrets: string[]): unknown {
  return error instanceof Fault ? new Fault(error.faultClass, error.reason, redact(error.message, secrets)) : error;
}

/** A MutatingAdmissionPolicy that fails calls itself only a policy. */
function isDenial({ status }: ApiError): boolean {
  return /admission webhook .* denied|ValidatingAdmissionPolicy .* denied|\bpolicy ['"].* denied request/.test(
    status.message ?? '',
  );
}

function reasonOf(error: ApiError): string {
  if (isDenial(error)) return 'AdmissionDenied';
  if (error.status.message?.includes('failed calling webhook')) return 'WebhookFailed';
  if (error.status.message?.includes('exceeded quota')) return 'QuotaExceeded';
  if (error.code >= 500) return 'ServerError';
  return { 403: 'Forbidden', 404: 'NotFound', 409: 'Conflict' }[error.code] ?? 'Refused';
}

function wordsOf(error: ApiError, secret: boolean, secrets: string[]): string {
  const message = redact(error.status.message ?? error.message, secrets);
  if (isSchemaMismatch(error)) {
    return message
      .replace(/^failed to create typed patch object \(.*?\): (errors:)?/, '')
      .replace(/^failed to convert new object .* Kind=\w+: /, '')
      .replace(/,? got .*/g, '')
      .trim();
  }
  const causes = isDenial(error) ? [] : causesOf(error);
  if (causes.length > 0) {
    return causes
      .slice(0, 5)
      .map(({ field = '', message = '' }) => `${field}: ${withoutValue(message)}`)
      .join('; ');
  }
  if (secret && isDenial(error)) return message.replace(/(denied (the )?request).*/s, '$1');
  // A patch that cannot be decoded is echoed whole.
  return secret && [400, 422].includes(error.code) ? 'the API server cannot decode it' : withoutValue(message);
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
