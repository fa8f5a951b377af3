import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/real/**"],
    // The timeout only catches a hang: no test depends on how fast the machine is.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Loading Effect anew for each file took a fifth of the time. No module of ours keeps state between tests.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    // Equal, because a pool that shrinks can end an idle worker just as it is given a file.
    minWorkers: 3,
    maxWorkers: 3,
  },
})
