import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/real/**/*.test.ts"],
    testTimeout: 240_000,
    // Gemini CLI alone keeps a core busy for seconds at each start.
    minWorkers: 2,
    maxWorkers: 2,
  },
})
