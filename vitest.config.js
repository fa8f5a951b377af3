import { defineConfig } from "vitest/config"

export default defineConfig({
  // The timeout only catches a hang: no test depends on how fast the machine is.
  test: { include: ["test/**/*.test.ts"], testTimeout: 90_000, maxWorkers: 3 },
})
