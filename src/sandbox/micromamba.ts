import { createHash, randomUUID } from 'node:crypto';
import { chmod, mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { findExecutable, isExecutable } from './executable.js';

const TAG = '2.9.0-0';
const RELEASE_URL = `https://github.com/mamba-org/micromamba-releases/releases/download/${TAG}`;
const DOWNLOAD_TIMEOUT_MS = 600_000;

const PLATFORMS = {
  'linux x64': 'linux-64',
  'linux arm64': 'linux-aarch64',
  'darwin x64': 'osx-64',
  'darwin arm64': 'osx-arm64',
} as const;

export type CondaPlatform = (typeof PLATFORMS)[keyof typeof PLATFORMS];

/**
 * The SHA-256 of bin/micromamba in conda-forge's package micromamba-2.9.0-0, which the release republishes unchanged.
 * Take it from the package cache: installing the package rewrites a path inside the file.
 */
const CHECKSUMS: Partial<Record<CondaPlatform, string>> = {
  'linux-64': '366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3',
  'linux-aarch64': '9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7',
};

/** conda's name for Node's `process.platform` and `process.arch`. */
export function condaPlatform(os: string, arch: string): CondaPlatform {
  const platform = (PLATFORMS as Partial<Record<string, CondaPlatform>>)[`${os} ${arch}`];
  if (platform) return platform;
  const advice = os === 'win32' ? ' On Windows, use WSL 2.' : '';
  throw new Error(`The sandbox needs Linux or macOS on x64 or arm64, and this is ${os} on ${arch}.${advice}`);
}

export interface InstallContext {
  /** The cache folder for this platform's programs. */
  dir: string;
  platform: CondaPlatform;
  env: NodeJS.ProcessEnv;
  onProgress: (message: string) => void;
}

/** The micromamba on PATH, or else a verified copy in the cache. */
export async function ensureMicromamba(
  { dir, platform, env, onProgress }: InstallContext,
  releaseUrl = RELEASE_URL,
): Promise<string> {
  const onPath = findExecutable('micromamba', env.PATH);
  if (onPath) return onPath;
  const path = join(dir, `micromamba-${TAG}`);
  if (isExecutable(path)) return path;

  const url = `${releaseUrl}/micromamba-${platform}`;
  onProgress(`Downloading micromamba from ${url}`);
  try {
    await downloadExecutable({ url, sha256: CHECKSUMS[platform], path });
  } catch (cause) {
    const advice = 'Put micromamba on PATH, or list folders that have the programs in FITOUT_PROGRAMS.';
    throw new Error(`Could not download micromamba: ${(cause as Error).message}. ${advice}`, { cause });
  }
  return path;
}

export interface Download {
  url: string;
  /** Defaults to the checksum published at `<url>.sha256`. */
  sha256?: string;
  path: string;
}

/** Downloads a program and verifies its checksum before writing it. A rename makes `path` appear atomically. */
async function downloadExecutable({ url, sha256, path }: Download): Promise<void> {
  const expected = sha256 ?? (await publishedChecksum(`${url}.sha256`));
  const content = await fetchBytes(url);
  const actual = createHash('sha256').update(content).digest('hex');
  if (actual !== expected) throw new Error(`${url} has SHA-256 ${actual}, not ${expected}`);

  await mkdir(dirname(path), { recursive: true });
  const partial = `${path}.${randomUUID()}`;
  try {
    await writeFile(partial, content, { flush: true });
    await chmod(partial, 0o755);
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}

async function publishedChecksum(url: string): Promise<string> {
  const checksum = /^[0-9a-f]{64}\b/.exec((await fetchBytes(url)).toString().trim().toLowerCase());
  if (!checksum) throw new Error(`${url} does not hold a SHA-256 checksum`);
  return checksum[0];
}

async function fetchBytes(url: string): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
    if (response.ok) return Buffer.from(await response.arrayBuffer());
    await response.body?.cancel();
    throw new Error(`HTTP ${response.status}`);
  } catch (error) {
    // fetch says only "fetch failed" or "terminated", and keeps the reason in the cause.
    const { message, cause } = error as Error;
    throw new Error(`${url}: ${(cause instanceof Error && cause.message) || message}`, { cause: error });
  }
}
