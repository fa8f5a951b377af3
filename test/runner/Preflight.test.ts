import { execFileSync } from "node:child_process"
import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { keyringWorld, makeWorld, quotaLine, signInCommand } from "../support/World.js"

const untried = { preflight_method: "none", auth_marker: "none" }

it.each(["unavailable", "extract"])("passes %s without looking for agy", async (lane) => {
  const world = makeWorld()
  expect(await world.call("preflight", { lane })).toEqual({
    lane,
    data: {},
    evidence: { ...untried, attempts: [] },
  })
  expect(world.agy.events()).toEqual([])
})

it("says when there is no binary, and never takes one from the working folder", async () => {
  const world = makeWorld({}, { env: { PATH: ":.:bin" } })
  expect(await world.json(["preflight"])).toMatchObject({
    code: 69,
    reason: "agy_not_found",
    evidence: untried,
  })
  expect(world.ledger()).toMatchObject([
    { op: "preflight", launched: false, reason: "agy_not_found" },
  ])
})

it("passes on a refresh token without a launch or a ledger row, and asks the version once", async () => {
  const world = makeWorld()
  await world.call("preflight")
  const { evidence } = await world.call("preflight")
  expect(evidence).toMatchObject({
    preflight_method: "token_file_fast_path",
    auth_marker: "token_file",
  })
  expect([world.agy.launches(), world.ledger()]).toEqual([[], []])
  expect(world.agy.events().map(({ name }) => name)).toEqual(["version"])
})

it("finds a dead token when told to skip the fast path", async () => {
  const error = await makeWorld({ revoked: true }).call("preflight", { canary: true })
  expect(error).toMatchObject({
    reason: "auth_required",
    evidence: { preflight_method: "canary", auth_marker: "required" },
  })
})

it.each([
  ["missing", () => {}, "keyring_unavailable"],
  [
    "without a refresh token",
    (file) => Fs.writeFileSync(file, '{"token":{"refresh_token":""}}'),
    "keyring_unavailable",
  ],
  ["not JSON", (file) => Fs.writeFileSync(file, "{"), "auth_check_error"],
  ["a folder", (file) => Fs.mkdirSync(file), "auth_check_error"],
  ["a silent pipe", (file) => execFileSync("mkfifo", [file]), "auth_check_timeout"],
])(
  "with a token file that is %s, passes a keyring account at the marker",
  async (_, spoil, token_check) => {
    const world = keyringWorld({ thinksMillis: 100_000 }, { signedIn: true })
    Fs.rmSync(world.tokenFile)
    spoil(world.tokenFile)
    expect(await world.json(["preflight"])).toMatchObject({
      code: 0,
      evidence: {
        preflight_method: "canary",
        auth_marker: "success",
        token_check,
        cleanup: { status: "verified" },
      },
    })
    expect(world.agy.launches().map(({ prompt }) => prompt)).toEqual(["Reply with exactly OK."])
    world.expectClean()
  },
)

it("reaches the keyring from cron through the user's bus", async () => {
  const world = keyringWorld({}, { env: {} })
  const unreachable = await world.call("preflight")
  expect(unreachable).toMatchObject({
    reason: "auth_required",
    evidence: { credential_store: "none" },
  })
  expect(unreachable.guidance).toContain("No credential store can be reached")
  world.write("run/bus", "")
  expect((await world.call("preflight")).evidence).toMatchObject({
    auth_marker: "success",
    credential_store: "keyring",
  })
})

it.each(["1.0.10", "1.5.6"])("passes a canary that %s answers with no marker", async (version) => {
  const world = keyringWorld({ version, noMarker: true, stopEvents: 0, neverExits: true })
  expect((await world.call("preflight")).evidence).toMatchObject({ auth_marker: "success" })
})

it("lets the success marker win over a required one beside it", async () => {
  const log = ["Print mode: silent auth failed", "Print mode: silent auth succeeded"]
  expect(
    (await keyringWorld({ before: { log, hang: true } }).call("preflight")).evidence.auth_marker,
  ).toBe("success")
})

it("gives up on a silent canary, and says that it may be a sign-out", async () => {
  const world = keyringWorld({ before: { hang: true } })
  expect(await world.json(["preflight", "--timeout", "1s"])).toMatchObject({
    code: 77,
    status: "need_input",
    reason: "auth_canary_timeout",
    command: signInCommand,
    guidance: expect.stringContaining(
      "agy gave no sign of life in 1s. It may be signed out, or hung.",
    ),
    evidence: { preflight_method: "canary", auth_marker: "none", possible_auth_hang: true },
  })
  world.expectClean()
})

it.each([
  ["nothing", "", "canary_failed"],
  ["something unknown", "error: odd\n", "canary_failed"],
  ["a spent quota", `error: ${quotaLine("1h")}\n`, "quota"],
])("blames a canary that exits naming %s", async (_, stderr, reason) => {
  const error = await keyringWorld({ before: { stderr, exit: 1 } }).call("preflight")
  expect(error).toMatchObject({
    reason,
    evidence: { preflight_method: "canary", auth_marker: "none" },
  })
})

it("looks past the marker when asked to go deep", async () => {
  const world = makeWorld({
    after: { stderr: "error: User location is not supported for the API use.\n", exit: 3 },
  })
  expect(await world.call("preflight", { deep: true })).toMatchObject({
    reason: "account_ineligible",
  })
})

it("takes a prompt that the model turns down for a sign-in, but not for a repair", async () => {
  const world = makeWorld()
  world.scripts({ small: 'echo "Error: Your input exceeds the context window." >&2; exit 1' })
  expect((await world.call("preflight", { canary: true })).evidence.auth_marker).toBe("success")
  expect(await world.call("preflight", { deep: true })).toMatchObject({
    reason: "context_too_long",
    guidance: expect.stringMatching(/short test prompt.*nothing is proved/),
  })
  expect((await world.call("health", {})).data.lanes).toMatchObject([{ state: "idle" }])
})
