import { defineConfig } from 'vitest/config';

// This is separate from the tests' own configuration, so that `npm test` never records.
export default defineConfig({
  test: {
    include: ['test/recorder/record.ts'],
    globalSetup: 'test/support/global-setup.ts',
    testTimeout: 600_000,
    hookTimeout: 240_000,
  },
});
