// Builds the images with buildah, from programs and Debian packages alone, since no image registry may be in reach.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { cacheDir, PROGRAMS } from '../../../dist/sandbox/programs.js';
import { runCommand } from './command.js';
import { NODEJS } from './programs.js';

const ROOT = join(import.meta.dirname, '../../..');
const DOCKERFILE = join(import.meta.dirname, 'Dockerfile');
const LOADER = '/lib64/ld-linux-x86-64.so.2';

/** The settings with which this machine's apt reaches Debian. The base image's apt needs the same. */
const APT_SETTINGS = ['Acquire::Check-Valid-Until', 'Acquire::Check-Date', 'Acquire::http::Proxy'];

/**
 * Builds Fitout's image and those that the scenarios need, and returns the name and archive of each.
 * Buildah's layers and every image but Fitout's are kept in the cache.
 */
export async function buildImages({ programs, dir, logFile, onProgress }) {
  const builder = new Builder({ programs, dir, logFile, onProgress });
  // An interrupted build leaves its working container behind, and an image that a container uses cannot be pruned.
  await builder.buildah(['rm', '--all']);
  const busybox = { busybox: programs.busybox };
  return {
    pause: await builder.programImage('pause', busybox),
    busybox: await builder.programImage('busybox', busybox),
    temporal: await builder.programImage('temporal', { ...busybox, temporal: programs.temporal, loader: LOADER }),
    fitout: await builder.fitoutImage(await builder.baseImage()),
  };
}

class Builder {
  cache = join(cacheDir(process.env), 'real-node');

  constructor(options) {
    Object.assign(this, options);
    mkdirSync(this.cache, { recursive: true });
    mkdirSync(this.dir, { recursive: true });
    this.policy = join(this.dir, 'policy.json');
    // Every image is built here, so none has a signature to check.
    writeFileSync(this.policy, JSON.stringify({ default: [{ type: 'insecureAcceptAnything' }] }));
  }

  /** An image that holds only the given programs. `target` is a stage of the Dockerfile beside this file. */
  async programImage(target, files) {
    const tag = digest(readFileSync(DOCKERFILE), PROGRAMS.temporal.from.version, ...Object.values(files));
    const name = `localhost/${target}:${tag}`;
    const archive = join(this.cache, `${target}-${tag}.tar`);
    if (existsSync(archive)) return { name, archive };

    this.onProgress(`Building the ${target} image`);
    const context = this.folder(target);
    for (const [file, path] of Object.entries(files)) copyFileSync(path, join(context, file));
    const partial = `${archive}.partial`;
    rmSync(partial, { force: true });
    await this.build([
      `--file=${DOCKERFILE}`,
      `--target=${target}`,
      `--tag=docker-archive:${partial}:${name}`,
      context,
    ]);
    removeFiles(this.cache, (file) => file.startsWith(`${target}-`) && file.endsWith('.tar'));
    renameSync(partial, archive);
    return { name, archive };
  }

  /** A stand-in for `node:24-bookworm-slim`: a minimal Debian with conda-forge's Node. */
  async baseImage() {
    const name = `localhost/node:${digest(readFileSync(DOCKERFILE), NODEJS.version)}`;
    if ((await this.buildah(['images', '--format={{.Name}}:{{.Tag}}'])).includes(name)) return name;
    // Every cached layer was built on an earlier base.
    await this.buildah(['rmi', '--all', '--force']);

    this.onProgress('Building the base image. This happens once.');
    const context = this.folder('base');
    const aptSettings = execFileSync('apt-config', ['dump', '--no-empty', ...APT_SETTINGS], { encoding: 'utf8' });
    await this.run('mmdebstrap', [
      ...[this.programs.mmdebstrap, '--mode=root', '--variant=minbase'],
      ...aptSettings.split('\n').flatMap((line) => (line ? [`--aptopt=${line}`] : [])),
      '--dpkgopt=force-unsafe-io',
      ...['doc', 'info', 'locale', 'man'].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`),
      ...['bookworm', join(context, 'debian.tar')],
    ]);
    const nodejs = dirname(dirname(realpathSync(this.programs.node)));
    const leftOut = ['./include', './share', './conda-meta', '*.a'].map((pattern) => `--exclude=${pattern}`);
    await this.run('tar', ['tar', '-cf', join(context, 'nodejs.tar'), ...leftOut, '-C', nodejs, '.']);
    await this.build([`--file=${DOCKERFILE}`, '--target=base', `--tag=${name}`, context]);
    return name;
  }

  /** The repository's Dockerfile, with the sandbox's Helm and Kustomize in place of the downloads. */
  async fitoutImage(base) {
    this.onProgress("Building Fitout's image");
    const name = 'localhost/fitout:test';
    // A registry behind a proxy may have a private authority. Its certificate is mounted, and stays out of the image.
    const authority = process.env.NODE_EXTRA_CA_CERTS;
    const options = [
      '--layers',
      '--force-rm',
      `--build-arg=NODE_IMAGE=${base}`,
      `--build-context=archives=${await this.archives()}`,
      ...(authority ? [`--volume=${authority}:/run/ca.crt:ro`, `--volume=${this.npmrc()}:/root/.npmrc:ro`] : []),
    ];
    // The build stage gets a tag too, so that pruning keeps its layers for the next run.
    await this.build([...options, '--target=build', '--tag=localhost/fitout:build', ROOT]);
    await this.build([...options, `--tag=${name}`, ROOT]);
    await this.buildah(['rmi', '--prune']);

    const archive = join(this.dir, 'fitout.tar');
    await this.buildah(['push', `--signature-policy=${this.policy}`, name, `docker-archive:${archive}:${name}`]);
    return { name, archive };
  }

  /** A folder with `helm.tar.gz` and `kustomize.tar.gz`, laid out as their releases are. */
  async archives() {
    const dir = join(this.cache, `archives-${PROGRAMS.helm.from.version}-${PROGRAMS.kustomize.from.version}`);
    if (existsSync(dir)) return dir;
    mkdirSync(`${dir}.partial`, { recursive: true });
    for (const [file, folder] of Object.entries({ helm: 'linux-amd64/', kustomize: '' })) {
      const archive = join(`${dir}.partial`, `${file}.tar.gz`);
      const from = ['-C', dirname(this.programs[file]), file];
      await this.run('tar', ['tar', '-chf', archive, '-I', 'gzip -1', `--transform=s,^,${folder},`, ...from]);
    }
    renameSync(`${dir}.partial`, dir);
    return dir;
  }

  npmrc() {
    const file = join(this.cache, 'npmrc');
    writeFileSync(file, 'cafile=/run/ca.crt\n');
    return file;
  }

  build(args) {
    // Buildah asks for higher limits than it has unless it is told otherwise, and the kernel may refuse them.
    const limits = readFileSync('/proc/self/limits', 'utf8');
    const ulimits = Object.entries({ nofile: 'open files', nproc: 'processes' }).map(([name, label]) => {
      const hard = limits.match(`Max ${label} +\\S+ +(\\S+)`)[1].replace('unlimited', '-1');
      return `--ulimit=${name}=${hard}:${hard}`;
    });
    const options = ['--isolation=chroot', '--pull=never', `--signature-policy=${this.policy}`];
    return this.buildah(['build', ...options, ...ulimits, ...args]);
  }

  buildah(args) {
    const storage = [`--root=${this.cache}/storage`, `--runroot=${this.cache}/run`, '--storage-driver=overlay'];
    return this.run('buildah', [this.programs.buildah, ...storage, ...args]);
  }

  /** Runs a command in mount and pid namespaces of its own, so that an interrupted build leaves no mount or process. */
  run(name, command) {
    const unshare = [this.programs.unshare, '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
    const env = { ...process.env, TMPDIR: this.dir };
    return runCommand(name, [...unshare, ...command], { logFile: this.logFile, env });
  }

  folder(name) {
    mkdirSync(join(this.dir, name));
    return join(this.dir, name);
  }
}

function removeFiles(dir, isStale) {
  for (const file of readdirSync(dir).filter(isStale)) rmSync(join(dir, file));
}

function digest(...parts) {
  return createHash('sha256').update(parts.join('\0')).digest('hex').slice(0, 12);
}
