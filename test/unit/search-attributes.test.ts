import { afterEach, expect, test, vi } from 'vitest';
import { SEARCH_ATTRIBUTES } from '../../src/api/signals.js';
import { SearchAttributes } from '../../src/starter/search-attributes.js';
import { GRPC, explainTemporalError } from '../../src/starter/temporal-errors.js';

const failure = (code) => Object.assign(new Error('Unable to get namespace info: Request unauthorized.'), { code });
afterEach(() => vi.useRealTimers());

test.each([true, false])('addons do not wait for a registration that keeps failing (they exist: %s)', async (exist) => {
  vi.useFakeTimers();
  let failing = true;
  let registered = [];
  const operatorService = {
    listSearchAttributes: async () => (failing ? Promise.reject(failure(GRPC.unavailable)) : { customAttributes: {} }),
    addSearchAttributes: async ({ searchAttributes }) => (registered = Object.keys(searchAttributes)),
  };
  const workflowService = {
    countWorkflowExecutions: async () => (exist ? {} : Promise.reject(failure(GRPC.invalidArgument))),
  };
  const client = { options: { namespace: 'addons' }, connection: { operatorService }, workflowService };
  const attributes = new SearchAttributes(client, { info: vi.fn(), warn: vi.fn() });

  await expect(attributes.ensure()).rejects.toThrow('Unable to get namespace');
  await expect(attributes.ensure()).rejects.toThrow('Unable to get namespace');
  for (let minutes = 0; minutes < 2; minutes++) {
    expect([await attributes.ensure(), attributes.usable]).toEqual([false, exist]);
    vi.advanceTimersByTime(60_000);
  }
  failing = false;
  expect([await attributes.ensure(), attributes.usable, registered]).toEqual([true, true, [...SEARCH_ATTRIBUTES]]);
});

test('the advice for a throttled call names the rate limits', () => {
  expect(explainTemporalError(failure(GRPC.resourceExhausted)).advice).toContain('rate limits');
});
