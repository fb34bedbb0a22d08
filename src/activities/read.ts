import type { Facts, Settings } from '../api/activities.js';
import type { AddonSpec } from '../api/addon.js';
import { parseDuration } from '../api/duration.js';
import { Fault, isDefinite, type Problem } from '../api/fault.js';
import type { AddonRef } from '../api/names.js';
import { emptyLedger, summarise, type Ledger } from '../apply/ledger.js';
import { validateChecks } from '../health/checks.js';
import type { Subject } from '../kinds/kind.js';
import { survey } from '../kinds/survey.js';
import { digestOf } from '../kube/json.js';
import { readerOf } from '../kube/reader.js';
import { findSubject, kindOf, recordsOf, type Environment } from './environment.js';
import { hasFinalizer, setFinalizer } from './finalizer.js';

export async function readAddon(env: Environment, ref: AddonRef): Promise<Facts | null> {
  const subject = await findSubject(env, ref);
  if (!subject) return null;
  const { uid = '', deletionTimestamp } = subject.object.metadata;
  // Other controllers' finalizers may keep the resource, but our part is done.
  if (deletionTimestamp && !hasFinalizer(subject)) return null;
  return factsOf(env, subject, recordsOf(env, ref).readLedger(uid).catch(damageOf));
}

/** Reads what the resource refers to, and adds its finalizer. */
export async function factsOf(
  env: Environment,
  subject: Subject,
  stored: Ledger | Promise<Ledger | Problem>,
): Promise<Facts> {
  const kind = kindOf(env, subject.ref);
  const { spec, generation } = subject;
  const { uid = '', deletionTimestamp } = subject.object.metadata;
  const deleting = deletionTimestamp !== undefined;
  const [found, ledger, dependant] = await Promise.all([
    survey(kind, subject, { reader: readerOf(env.home), extensions: env.extensions }),
    stored,
    deleting && spec.deletionPolicy === 'Delete' ? kind.remainingDependant(subject) : undefined,
    setFinalizer(env, subject, true),
  ]);
  const invalid = 'reason' in ledger ? ledger : (found.invalid ?? checkProblem(spec));
  return {
    uid,
    generation,
    deleting,
    suspend: spec.suspend,
    cluster: spec.cluster,
    version: spec.version,
    settings: settingsOf(spec),
    ...(invalid ? { invalid } : { digest: found.inputs?.digest }),
    permissions: digestOf([spec.adoption, spec.upgrade.recreate, spec.serviceAccountName, found.target?.address]),
    credentials: found.inputs?.credentials,
    waitingFor: deleting ? dependant : found.unmetDependency,
    signalWrites: env.signalWrites,
    ledger: summarise('reason' in ledger ? emptyLedger(uid) : ledger),
  };
}

function settingsOf({ retry, health, upgrade }: AddonSpec): Settings {
  return {
    maxRetries: retry.maxRetries,
    retryInterval: parseDuration(retry.interval),
    maxRetryInterval: parseDuration(retry.maxInterval),
    healthTimeout: parseDuration(health.timeout),
    healthInterval: parseDuration(health.interval),
    degradedAfter: parseDuration(health.degradedAfter),
    probation: health.probation === undefined ? undefined : parseDuration(health.probation),
    rollback: upgrade.rollback,
  };
}

function checkProblem(spec: AddonSpec): Problem | undefined {
  try {
    validateChecks(spec.health.checks);
    return undefined;
  } catch (error) {
    return problemOf(error);
  }
}

function damageOf(error: unknown): Problem {
  if (!(error instanceof Fault) || error.reason !== 'LedgerUnreadable') throw error;
  return problemOf(error);
}

function problemOf(error: unknown): Problem {
  if (!isDefinite(error)) throw error;
  return { reason: error.reason, message: error.message };
}
