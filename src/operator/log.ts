import { Runtime, type LogLevel, type LogMetadata, type MetricsBuffer } from '@temporalio/worker';
import { pino, type Logger } from 'pino';
import { workflowLogField } from '../api/log.js';

/** Creates the logger, which writes JSON lines to standard error. */
export function createLog(level: string): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: undefined, formatters, timestamp: pino.stdTimeFunctions.isoTime }, pino.destination(2));
}

/**
 * Sends the Temporal SDK's logs to the operator's logger, and stops the SDK from handling SIGINT and SIGTERM itself.
 */
export function installTemporalRuntime(parent: Logger, buffer?: MetricsBuffer): void {
  const log = parent.child({ component: 'temporal' });
  const write = (level: LogLevel, message: string, { sdkComponent, taskToken, error, ...meta }: LogMetadata = {}) => {
    // The SDK's TRACE and DEBUG lines are dropped, because they hold whole payloads. Its INFO lines are logged as
    // debug.
    if (level === 'TRACE' || level === 'DEBUG') return;
    const fields = {
      ...(typeof meta.workflowId === 'string' && workflowLogField(meta.workflowId)),
      ...meta,
      err: error as unknown,
    };
    log[level === 'WARN' ? 'warn' : level === 'ERROR' ? 'error' : 'debug'](fields, message);
  };
  const at = (level: LogLevel) => (message: string, meta?: LogMetadata) => write(level, message, meta);
  Runtime.install({
    logger: {
      log: write,
      trace: at('TRACE'),
      debug: at('DEBUG'),
      info: at('INFO'),
      warn: at('WARN'),
      error: at('ERROR'),
    },
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      ...(buffer && { metrics: { buffer } }),
    },
  });
}
