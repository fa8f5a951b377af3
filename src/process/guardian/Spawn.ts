// Starts a guardian.
import { spawn } from "node:child_process"
import { createRequire } from "node:module"
import { orUndefined } from "../../core/Try.js"
import type { Means } from "./Protocol.js"

export const start = (means: Means, sharesStdin: boolean) => {
  const { resolve } = createRequire(import.meta.url)
  // Found here, since a new process would spend a tenth of its start-up on the search.
  const koffi = orUndefined(() => resolve("koffi")) ?? ""
  const guardian = spawn(process.execPath, [resolve("#guardian"), means, koffi], {
    cwd: "/",
    // Nothing of the caller's, such as NODE_OPTIONS, but what this Node may need in order to start.
    env: { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "pipe", sharesStdin ? 0 : "pipe", "pipe", "pipe"],
  })
  const gone = new Promise<string>((done) =>
    guardian
      .on("exit", (code, signal) =>
        done(signal === null ? `exited with code ${code}` : `was ended by ${signal}`),
      )
      .on("error", (error) => done(`could not start (${error.message})`)),
  )
  return { guardian, gone }
}

export type Spawned = ReturnType<typeof start>

/** Ends a guardian if it is still there, waits for that, and closes our descriptors. */
export const end = async ({ guardian, gone }: Spawned): Promise<void> => {
  guardian.kill("SIGKILL")
  await gone
  for (const pipe of guardian.stdio) pipe?.destroy()
}
