import { parseDuration } from '../../api/duration.js';
import type { Pod } from './objects.js';

export const ANNOTATION_PREFIX = 'sandbox.fitout.dev/';
export const START_DELAY_ANNOTATION = `${ANNOTATION_PREFIX}start-delay`;

/** What a pod's annotations ask for. Durations are in milliseconds. */
export interface PodSettings {
  startDelay?: number;
  /** Infinity for `never`. */
  readyDelay?: number;
  crashAfter?: number;
  crashes?: number;
  crashReason?: 'Error' | 'OOMKilled';
  restartDelay?: number;
  stopDelay?: number;
  breaksNode?: boolean;
}

interface Annotation {
  expected: string;
  /** Returns `undefined` if the text is not valid. */
  parse(text: string): PodSettings | undefined;
}

const duration = (field: keyof PodSettings): Annotation => ({
  expected: 'a duration, such as 30s',
  parse: (text) => (Number.isNaN(parseDuration(text)) ? undefined : { [field]: parseDuration(text) }),
});

const ANNOTATIONS = new Map<string, Annotation>(
  Object.entries({
    'start-delay': duration('startDelay'),
    'ready-delay': {
      expected: 'a duration, such as 30s, or never',
      parse: (text) => (text === 'never' ? { readyDelay: Infinity } : duration('readyDelay').parse(text)),
    },
    'crash-after': duration('crashAfter'),
    crashes: {
      expected: 'a whole number, 0 or more',
      parse: (text) => (/^\d+$/.test(text) ? { crashes: Number(text) } : undefined),
    },
    'crash-reason': {
      expected: 'Error or OOMKilled',
      parse: (text) => (text === 'Error' || text === 'OOMKilled' ? { crashReason: text } : undefined),
    },
    'restart-delay': duration('restartDelay'),
    'stop-delay': duration('stopDelay'),
    'breaks-node': {
      expected: 'true or false',
      parse: (text) => (text === 'true' || text === 'false' ? { breaksNode: text === 'true' } : undefined),
    },
  } satisfies Record<string, Annotation>),
);

/** Words in an image's name that stand for annotations. */
const IMAGE_PRESETS: Record<string, PodSettings> = {
  crashing: { crashAfter: 0 },
  flapping: { crashAfter: 2000 },
  oom: { crashAfter: 2000, crashReason: 'OOMKilled' },
  unready: { readyDelay: Infinity },
  nodebreaking: { breaksNode: true },
};

export function imagePreset(image: string): PodSettings {
  return Object.entries(IMAGE_PRESETS).reduce<PodSettings>(
    (settings, [word, preset]) => (image.includes(word) ? { ...settings, ...preset } : settings),
    {},
  );
}

/** Reads a pod's annotations. If one is unknown or malformed, `error` says which, and none of them applies. */
export function readAnnotations({ metadata }: Pod): { settings: PodSettings; error?: string } {
  const settings: PodSettings = {};
  for (const [key, text] of Object.entries(metadata.annotations ?? {})) {
    if (!key.startsWith(ANNOTATION_PREFIX) || text === '') continue;
    const annotation = ANNOTATIONS.get(key.slice(ANNOTATION_PREFIX.length));
    const parsed = annotation?.parse(text);
    if (!parsed) {
      const cause = annotation
        ? `must be ${annotation.expected}, not ${JSON.stringify(text)}`
        : `is not known; use one of ${[...ANNOTATIONS.keys()].join(', ')}`;
      return { settings: {}, error: `Pod ${metadata.namespace}/${metadata.name}: annotation ${key} ${cause}` };
    }
    Object.assign(settings, parsed);
  }
  return { settings };
}
