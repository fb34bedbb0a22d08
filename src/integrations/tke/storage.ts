import { z } from 'zod';
import { invalid } from '../../api/fault.js';
import { parseFields } from '../../api/fields.js';
import { describe, refOf } from '../../api/object.js';
import { SECRETS } from '../../kube/paths.js';
import { entriesOf, type DataObject } from '../../kube/reader.js';
import type { InputsContext } from '../../render/index.js';
import { PLATFORM_CONFIG_MAPS, type Platform } from './platform.js';

const STORAGE_CONFIG = 'storage-config';

/** A storage vendor's settings, as csi-operator's flags. */
export interface Storage {
  flags: Record<string, string>;
  secretFlags: Record<string, string>;
}

const required = z.string('is missing').min(1, 'is missing');

const vendor = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal('Ceph'), monitors: required, adminID: z.string().optional(), adminKey: required }),
    z.object({ type: z.literal('TencentCloud'), secretID: required, secretKey: required }),
  ],
  'must be Ceph or TencentCloud',
);

/** Reads the storage settings that the values ask for. As in TKEStack, a missing `storage-config` means no vendor. */
export async function findStorage(
  { storageConfig, storageSecret }: { storageConfig?: boolean; storageSecret?: string },
  platform: Platform,
  { namespace, trusted, reader }: InputsContext,
): Promise<Storage | undefined> {
  if (storageSecret !== undefined) {
    const key = { namespace, name: storageSecret };
    const secret = await reader.get<DataObject>(SECRETS, key);
    if (secret) return parseStorageConfig(secret);
    throw invalid('SourceNotFound', `storageSecret: ${describe({ kind: 'Secret', ...key })} does not exist.`);
  }
  if (!storageConfig) return undefined;
  if (!trusted) {
    const cause = `only an Addon in the operator's namespace may read ${STORAGE_CONFIG}`;
    throw invalid('NotAllowed', `spec.values.storageConfig: ${cause}. Name a Secret of your own in storageSecret.`);
  }
  const config = (await platform.serves(PLATFORM_CONFIG_MAPS))
    ? await platform.get(PLATFORM_CONFIG_MAPS, STORAGE_CONFIG, reader)
    : await reader.get(SECRETS, { namespace, name: STORAGE_CONFIG });
  return config && parseStorageConfig(config);
}

/** Parses the settings, and keeps only those that the vendor uses, so that editing another key causes no upgrade. */
function parseStorageConfig(object: DataObject): Storage {
  const data = Object.fromEntries([...entriesOf(object)].map(([key, value]) => [key, value.toString()]));
  const given = parseFields(vendor, data, describe(refOf(object)), 'InvalidStorageConfig');
  if (given.type === 'Ceph') {
    return {
      flags: { 'ceph-monitors': given.monitors, 'ceph-admin-id': given.adminID || 'admin' },
      secretFlags: { 'ceph-admin-key': given.adminKey },
    };
  }
  return {
    flags: {},
    secretFlags: { 'tencent-cloud-secret-id': given.secretID, 'tencent-cloud-secret-key': given.secretKey },
  };
}
