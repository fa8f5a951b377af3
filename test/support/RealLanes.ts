// A user's machine with one of the real agent CLIs as its lane, and a scripted model behind it.
import * as Fs from "node:fs"
import { expect, onTestFinished } from "vitest"
import { startModel } from "../../fixtures/model/server.js"
import { barePath, binOf } from "../../fixtures/real/programs.js"
import { makeWorld } from "./World.js"

export const keys = { codex: "CODEX_API_KEY", gemini: "GEMINI_API_KEY", claude: "ANTHROPIC_API_KEY" }
export const kinds = Object.keys(keys)
export const keyOf = (kind) => `sk-made-up-for-${kind}`

/** By working folder and home, and so by nothing that the product itself looks at. */
const processesIn = (folder) =>
  Fs.readdirSync("/proc").filter((pid) => {
    try {
      return `${Fs.readlinkSync(`/proc/${pid}/cwd`)}${Fs.readFileSync(`/proc/${pid}/environ`)}`.includes(folder)
    } catch {
      return false
    }
  })

export const realWorld = async (kind, script, { lane = {}, keyed = true, env = {}, routes } = {}) => {
  const model = await startModel(script, routes)
  onTestFinished(model.close)
  const allKeys = Object.fromEntries(kinds.map((name) => [keys[name], keyOf(name)]))
  const world = makeWorld({}, { signedIn: false, env: { PATH: barePath, ...(keyed && allKeys), ...env } })
  const configure = (more) =>
    world.configure({
      default_lanes: [kind],
      lanes: { [kind]: { bin: binOf(kind), base_url: model.url, canary_timeout: "2m", ...lane, ...more } },
    })
  configure({})
  const expectClean = () =>
    expect({ folders: Fs.readdirSync(world.tmp), processes: processesIn(world.tmp) }).toEqual({
      folders: [],
      processes: [],
    })
  return { ...world, model, configure, expectClean }
}
