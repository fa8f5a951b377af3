import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // The timeout only catches a hang: no test depends on how fast the machine is.
    testTimeout: 120_000,
    maxWorkers: 3,
    // No test changes a module, and loading Effect afresh for each file is slow.
    isolate: false,
  },
})
