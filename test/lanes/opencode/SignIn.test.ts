import { expect, it } from "vitest"
import { opencode } from "../../../src/lanes/opencode/OpenCode.js"
import { plan, refusalNaming } from "../../support/SignIns.js"

const loginFile = "/u/.local/share/opencode/auth.json"
const settingsFile = "/u/.config/opencode/opencode.json"
const key = { type: "api", key: "stored" }
const settingsOf = ({ written }) => JSON.parse(written("lanekeeper.json"))

it("never leaves a signed-out user's prompt to the free model, unless they name it", () => {
  expect(plan(opencode, {})).toMatchObject(refusalNaming("any provider", "auth_required"))
  const named = plan(opencode, { lane: { model: "opencode/big-pickle" } })
  expect([named.refusal, settingsOf(named).enabled_providers]).toEqual([undefined, ["opencode"]])
})

it("says how to name a model that lacks its provider", () => {
  const run = plan(opencode, { env: { DEEPSEEK_API_KEY: "d" }, lane: { model: "deepseek-flash" } })
  expect(run).toMatchObject(refusalNaming("provider/model", "model_invalid"))
})

it("gives a run one provider, and no other provider's key", () => {
  const env = { DEEPSEEK_API_KEY: "d", ANTHROPIC_API_KEY: "a" }
  const run = plan(opencode, { env, lane: { model: "deepseek/any" } })
  expect(settingsOf(run).enabled_providers).toEqual(["deepseek"])
  expect([run.env.DEEPSEEK_API_KEY, run.env.ANTHROPIC_API_KEY]).toEqual(["d", undefined])
})

it("writes no key of the user's settings into the run's folder", () => {
  const provider = { deepseek: { options: { apiKey: "secret" } } }
  const run = plan(opencode, { files: { [settingsFile]: { provider } } })
  expect(run.written("lanekeeper.json")).not.toContain("secret")
  expect(Object.values(run.env)).toContain("secret")
})

it("keeps a lane with a key of its own off the user's login and settings", () => {
  const files = {
    [loginFile]: { deepseek: key },
    [settingsFile]: { model: "groq/any", provider: { deepseek: { options: { apiKey: "user" } } } },
  }
  const run = plan(opencode, { files, lane: { env: { DEEPSEEK_API_KEY: "own" } } })
  expect(run.linked).toEqual([])
  expect(settingsOf(run).provider).toEqual({
    deepseek: { options: { apiKey: "{env:DEEPSEEK_API_KEY}" } },
  })
})

it.each([
  ["an organisation's login", { [loginFile]: { deepseek: key, x: { ...key, type: "wellknown" } } }],
  [settingsFile, { [loginFile]: { deepseek: key }, [settingsFile]: "{ model" }],
])("refuses %s", (named, files) => {
  expect(plan(opencode, { files })).toMatchObject(refusalNaming(named))
})

it("follows XDG_DATA_HOME to the login, and does not let the run follow it out of its home", () => {
  const files = { "/work/opencode/auth.json": { deepseek: key } }
  const run = plan(opencode, { files, lane: { env: { XDG_DATA_HOME: "/work" } } })
  expect([run.linked, run.env.XDG_DATA_HOME]).toEqual([Object.keys(files), undefined])
})
