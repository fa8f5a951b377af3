import { defineConfig } from "vitest/config"

/** These take a third of the time. They run apart, so that `npm test` ends in about four minutes. */
const slow = [
  "test/wiki/publish/{Clone,Crash,Delivery,RemoteRewrite}.test.ts",
  "test/runner/{Backlog,ReportedFailures,exec/Lanes}.test.ts",
  "test/{health/Incidents,loop/fix/Teardown,process/EventLoop,state/Workers}.test.ts",
]

export default defineConfig({
  test: {
    projects: [
      {
        extends: true,
        test: { name: "main", include: ["test/**/*.test.ts"], exclude: ["test/real/**", ...slow] },
      },
      { extends: true, test: { name: "slow", include: slow } },
    ],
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
