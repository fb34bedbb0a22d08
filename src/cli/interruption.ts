/** Aborts when the process is asked to stop or its output is no longer read, so that it can end in order. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => controller.abort());
  process.stdout.on('error', () => controller.abort());
  return controller.signal;
}
