// A real redis-server for one test, on a socket in a folder of its own.
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { Redis } from "ioredis"
import { describe, onTestFinished } from "vitest"
import { scratch } from "./World.js"

const installed = spawnSync("redis-server", ["--version"]).status === 0

/**
 * `describe`, for tests that need redis-server. Without it they are skipped aloud, and under
 * CI=true they fail.
 */
export const describeWithRedis = (name, body) => {
  if (installed) return describe(name, body)
  if (process.env.CI === "true")
    throw new Error(`"${name}" needs redis-server, which is not on PATH.`)
  process.stderr.write(`Skipped "${name}": redis-server is not on PATH.\n`)
  return describe.skip(name, body)
}

/**
 * Ends with the test. `stop` keeps the data for the next `start`; `freeze` leaves it connected and
 * silent.
 */
export const startRedis = async ({ password } = {}) => {
  const folder = scratch()
  const socket = join(folder, "redis.sock")
  const args = ["--port", "0", "--unixsocket", socket, "--dir", folder, "--save", ""]
  let server = null
  let client = null

  const start = async () => {
    server = spawn("redis-server", password ? [...args, "--requirepass", password] : args)
    await new Promise((resolve, reject) => {
      let log = ""
      server.stdout.on("data", (text) => {
        log += text
        if (/ready to accept connections/i.test(log)) resolve()
      })
      server.once("close", () => reject(new Error(`redis-server did not start:\n${log}`)))
    })
    client = new Redis({ path: socket, password, retryStrategy: null }).on("error", () => {})
  }
  const kill = async () => {
    client?.disconnect()
    if (server.kill("SIGKILL")) await once(server, "close")
  }
  onTestFinished(kill)
  await start()

  return {
    socket,
    /** For `redis_url` and `LANEKEEPER_STATE_URL`. */
    url: password ? `${socket}?password=${encodeURIComponent(password)}` : socket,
    /** The test's own ioredis client. Each `start` makes a new one. */
    get client() {
      return client
    },
    start,
    stop: () => client.save().then(kill),
    freeze: () => server.kill("SIGSTOP"),
    thaw: () => server.kill("SIGCONT"),
  }
}
