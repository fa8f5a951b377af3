import { defineConfig } from "vitest/config"

// Apart from `npm test`: these tests need the registry, and packing rebuilds dist/.
export default defineConfig({
  test: { include: ["test/installed/*.check.ts"], testTimeout: 900_000, hookTimeout: 900_000 },
})
