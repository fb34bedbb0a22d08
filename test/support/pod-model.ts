const SECOND = 1000;

const steady = (available, wanted = available) => ({ available, wanted, restarts: 0, changesIn: Infinity });

/** One pod that runs for `up`, exits, and starts again after `down(restarts)`, until it has crashed `crashes` times. */
function crashing(up, down, crashes = Infinity) {
  return (age) => {
    let left = age;
    for (let restarts = 0; ; restarts++) {
      if (restarts === crashes) return { ...steady(1), restarts };
      // No watch reports a restart that is too quick to make the pod unready.
      if (left < up) return { ...steady(1), restarts, changesIn: down(restarts) > 0 ? up - left : Infinity };
      left -= up + down(restarts);
      if (left < 0) return { ...steady(0, 1), restarts, changesIn: -left };
    }
  };
}

/** 50 pods, of which one turns available every 15 seconds, up to `most`. */
const rolling = (most) => (age) => {
  const available = Math.min(Math.floor(age / (15 * SECOND)), most);
  return { ...steady(available, 50), changesIn: available < most ? most * 15 * SECOND - age : Infinity };
};

const backoff = (restarts) => Math.min(10 * 2 ** restarts, 300) * SECOND;

const FATES = {
  broken: () => steady(0, 1),
  crashlooping: crashing(10 * SECOND, backoff),
  flapping: crashing(2 * SECOND, () => 7 * SECOND),
  restarting: crashing(20 * SECOND, () => 0),
  hesitant: crashing(5 * SECOND, backoff, 2),
  slow: rolling(50),
  stalling: rolling(20),
};

/** The pods of a version, `age` milliseconds after it was applied. A version with no fate of its own works at once. */
export function podsOf(version, age) {
  return FATES[version]?.(age) ?? steady(1);
}
