// Tests what becomes of a token that a program has saved over our link to the user's file.
import { execFileSync } from "node:child_process"
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import * as FolderCleanup from "../../src/process/FolderCleanup.js"
import { canMount, runWithMount } from "../support/Mounts.js"
import { makeWorld, until } from "../support/World.js"

const login = (refreshToken) =>
  JSON.stringify({ mine: { refreshToken }, other: { refreshToken: "another service's" } })
const [old, fresh, emptied] = [login("old and longer"), login("new"), login("")]
const known = ["mine.refreshToken"]

/** `age` is how many seconds after the user's file the run saved its own. */
const savedOverLink = (users, saved, age, credentialFields) => {
  const world = makeWorld()
  const [path, target] = [world.write("run/token", saved), world.write("mine", users)]
  Fs.utimesSync(target, 1000, 1000)
  Fs.utimesSync(path, 1000, 1000 + age)
  const release = () =>
    FolderCleanup.release(
      world.path("run"),
      [{ path, target, credentialFields }],
      world.path("state"),
    )
  return { ...world, target, release }
}

it.each([
  ["a whole, newer token", old, fresh, 1, known, fresh],
  ["half a token", old, '{"new', 1, known, old],
  ["an empty file", old, "", 1, known, old],
  ["a token older than the user's", old, fresh, -1, known, old],
  ["a newer file without a credential", old, emptied, 1, known, old],
  ["an older token, when the user's CLI has emptied its file", emptied, fresh, -1, known, fresh],
  [
    "a token of unknown format",
    '{"session":"a"}',
    '{"session":"b"}',
    1,
    undefined,
    '{"session":"b"}',
  ],
  ["a token in plain text", "a\n", "b\n", 1, undefined, "b\n"],
  ["half a token of unknown format", old, '{"new', 1, undefined, old],
  ["an empty object of unknown format", old, "{}", 1, undefined, old],
  ["an emptied file of unknown format", old, '{"token":"","user":"me"}', 1, undefined, old],
  ["an access token alone", old, '{"accessToken":"a","refreshToken":""}', 1, undefined, old],
])(
  "with %s in place of our link, leaves the user the better one",
  (_, users, saved, age, fields, kept) => {
    const world = savedOverLink(users, saved, age, fields)
    expect(world.release()).toEqual({ status: "verified" })
    expect([world.read("mine"), world.exists("run")]).toEqual([kept, false])
  },
)

it("does not undo a sign-out with a copy that the program never saved over", () => {
  const world = savedOverLink(emptied, old, -1000, known)
  expect([world.release(), world.read("mine")]).toEqual([{ status: "verified" }, emptied])
})

it("does not take a file that is dated in the future for a newer one", () => {
  const world = savedOverLink(old, fresh, 1, known)
  Fs.utimesSync(world.target, 4e9, 4e9)
  world.release()
  expect(world.read("mine")).toBe(fresh)
})

it("does not sign in a user who has signed out meanwhile", () => {
  const world = savedOverLink(old, fresh, 1, known)
  Fs.rmSync(world.target)
  expect([world.release(), world.exists("mine")]).toEqual([{ status: "verified" }, false])
})

it("keeps a file's other names", () => {
  const world = savedOverLink(old, fresh, 1, known)
  Fs.linkSync(world.target, world.path("other name"))
  world.release()
  expect([world.read("mine"), world.read("other name")]).toEqual([fresh, fresh])
})

it.runIf(process.getuid() === 0)("keeps the file's owner when root runs the job", () => {
  const world = savedOverLink(old, fresh, 1, known)
  Fs.chownSync(world.target, 1234, 1234)
  world.release()
  expect([world.read("mine"), Fs.statSync(world.target).uid]).toEqual([fresh, 1234])
})

it("keeps a token beside the run's folder when neither its file nor the state folder takes it", () => {
  const world = savedOverLink(old, fresh, 1, known)
  Fs.rmSync(world.target)
  execFileSync("mkfifo", [world.target])
  world.write("state", "not a folder")
  const [{ kept_at, cause }] = world.release().unsaved_credentials
  expect([Fs.readFileSync(kept_at, "utf8"), Fs.statSync(kept_at).mode & 0o777]).toEqual([
    fresh,
    0o600,
  ])
  expect([cause, world.exists("run")]).toEqual(["it is not an ordinary file", false])
})

it("hands the token back while the run goes on, and then shows the run what others save", async () => {
  const world = makeWorld()
  world.agy.become({ refreshesTo: "the-next-token", waitsFor: world.path("go") })
  const result = world.call("run", { prompt: "hi" })
  await until(() => Fs.readFileSync(world.tokenFile, "utf8").includes("the-next-token"))
  const link = `${world.agy.launches()[0].env.HOME}/.gemini/antigravity-cli/antigravity-oauth-token`
  await until(() => Fs.lstatSync(link).isSymbolicLink())

  const later = '{"token":{"refresh_token":"from-the-terminal"}}'
  Fs.writeFileSync(world.tokenFile, later)
  expect(Fs.readFileSync(link, "utf8")).toBe(later)
  world.write("go", "")
  expect(await result).toMatchObject({ lane: "agy", data: { text: expect.any(String) } })
  expect(Fs.readFileSync(world.tokenFile, "utf8")).toBe(later)
})

describe.runIf(canMount)("with a bind-mounted token file, as in a container", () => {
  it("writes the token in place", async () => {
    const world = makeWorld({ refreshesTo: "next" })
    expect(await runWithMount(world, world.tokenFile, "rw")).toMatchObject({ code: 0 })
    expect(Fs.readFileSync(world.tokenFile, "utf8")).toBe('{"token":{"refresh_token":"next"}}')
    world.expectClean()
  })

  it("keeps the token if the mount is read-only, and gives a command that puts it back", async () => {
    const world = makeWorld({ refreshesTo: "next" })
    const result = await runWithMount(world, world.tokenFile, "ro")
    expect(result).toMatchObject({
      code: 74,
      error: "ResourceFailed",
      reason: "credential_not_saved",
    })
    const [{ kept_at }] = result.evidence.cleanup.unsaved_credentials
    expect(result.guidance).toContain(kept_at)
    expect([kept_at.startsWith(world.path("state")), Fs.statSync(kept_at).mode & 0o777]).toEqual([
      true,
      0o600,
    ])
    expect(world.ledger()).toMatchObject([{ ok: false, reason: "credential_not_saved" }])
    world.expectClean()

    execFileSync("sh", ["-c", result.command])
    expect(Fs.readFileSync(world.tokenFile, "utf8")).toBe('{"token":{"refresh_token":"next"}}')
    expect(Fs.existsSync(kept_at)).toBe(false)
  })
})
