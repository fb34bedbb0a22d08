import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';
import { UNDECODABLE } from '../../api/signals.js';

/**
 * The default converter, except that it never throws on input. Signals are decoded before any handler runs, and an
 * error there would fail the workflow task on every attempt. https://github.com/temporalio/sdk-typescript/issues/1139
 */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- the SDK's signature
  fromPayload<T>(payload: Payload): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return UNDECODABLE as T;
    }
  },
};
