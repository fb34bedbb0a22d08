/** Returns a signal that aborts on SIGINT, SIGTERM, SIGHUP or a closed standard output, for a clean shutdown. */
export function interruptSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => controller.abort());
  process.stdout.on('error', () => controller.abort());
  return controller.signal;
}
