import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Each file under test/system runs its own servers, so more files at once would only compete for the cores.
    maxWorkers: 2,
    maxConcurrency: 4,
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 } },
      {
        test: {
          name: 'system',
          include: ['test/system/**/*.test.ts'],
          globalSetup: 'test/support/global-setup.ts',
          testTimeout: 360_000,
          hookTimeout: 240_000,
        },
      },
    ],
  },
});
