// Failures that a person must learn of, whatever else happens in the sync.
import * as Fs from "node:fs"
import * as Duration from "effect/Duration"
import { expect, it } from "vitest"
import {
  AuthRequired,
  CleanupUnverified,
  IsolationViolated,
  Pending,
  ResourceFailed,
} from "../../src/core/Errors.js"
import { makeSite } from "../support/GitSite.js"
import { scriptModel, summarised, sync, withPages } from "../support/Wiki.js"
import { makeWorld, rowsOf, until } from "../support/World.js"

const signedOut = new AuthRequired({ reason: "auth_required", guidance: "Sign in." })
const busy = new Pending({
  reason: "capacity",
  guidance: "Wait.",
  retryAfter: Duration.seconds(60),
})
const survivor = new CleanupUnverified({
  reason: "cleanup_survivor",
  guidance: "Process 7 is still running.",
})
const unsaved = new ResourceFailed({
  reason: "credential_not_saved",
  guidance: "The token is kept in /kept/token.",
})
const violation = (reason) => new IsolationViolated({ reason, guidance: "Do not trust this lane." })

/** The first page is summarised. The next two are in flight together, and fail in this order. */
const failTogether = (first, second) => {
  const world = withPages(5, makeWorld({}, { lane: { concurrency: 2 } }))
  const logs = world.path("state/session_logs/wiki_sync")
  const ended = () =>
    rowsOf(`${logs}/${Fs.readdirSync(logs)[0]}`).filter(({ event }) => event === "index_summary")
  const model = scriptModel((heading) => {
    if (heading === "Topic 2") return until(() => model.asked.length === 3).then(() => first)
    if (heading === "Topic 3") return until(() => ended().length === 2).then(() => second)
  })
  return { world, model }
}

it.each([
  [signedOut, survivor, survivor],
  [survivor, unsaved, survivor],
  [signedOut, unsaved, unsaved],
  [unsaved, signedOut, unsaved],
  [busy, unsaved, unsaved],
])(
  "stops on the more severe of two failures in flight, and tries no other lane (%#)",
  async (first, second, expected) => {
    const { world, model } = failTogether(first, second)
    const result = await sync(world, { lane: ["agy", "extract"] })
    expect(result).toMatchObject({
      _tag: expected._tag,
      guidance: expected.guidance,
      evidence: { attempts: [] },
    })
    expect([summarised(world).length, model.asked.length]).toEqual([1, 3])
  },
)

it("still says where the token is when an unverified cleanup wins", async () => {
  const { world } = failTogether(unsaved, survivor)
  expect((await sync(world)).data.incidents).toMatchObject([
    { guidance: unsaved.guidance },
    { reason: survivor.reason },
  ])
})

it("still fails with the unsaved token when the index cannot be written either", async () => {
  const world = withPages(1, makeWorld())
  scriptModel(() => {
    Fs.rmSync(world.path("wiki/Index.md"), { force: true })
    Fs.mkdirSync(world.path("wiki/Index.md"))
    return unsaved
  })
  expect(await sync(world)).toMatchObject({
    reason: "credential_not_saved",
    guidance: unsaved.guidance,
  })
})

it("publishes the pages and fails with the unsaved token", async () => {
  const site = makeSite()
  scriptModel((heading) => (heading === "Topic 2" ? unsaved : undefined))
  expect(await site.publish({ lane: "agy" })).toMatchObject({
    guidance: unsaved.guidance,
    data: { pushed: true },
  })
  expect(site.published("Index.md")).toContain("This page is about Topic 1.")
})

it.each(["tool_ran", "deny_profile_invalid", "isolation_unproven"])(
  "reports %s after a fallback, even when another page's failure came first",
  async (reason) => {
    const { world } = failTogether(signedOut, violation(reason))
    expect(await sync(world, { lane: ["agy", "extract"] })).toMatchObject({
      lane: "extract",
      data: {
        incidents: [
          { lane: "agy", error: "IsolationViolated", reason, guidance: "Do not trust this lane." },
        ],
      },
    })
  },
)

it.each(["sync", "publish"])(
  "ends wiki %s with the tool that ran on a lane that it passed over",
  async (command) => {
    const site = makeSite()
    site.agy.become({ tools: ["search_web"], ignoresPreToolUse: true })
    const args = ["wiki", command, "docs", "--out", "wiki", "--lane", "agy", "--lane", "extract"]
    expect(await site.cli(args)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Warning: agy .*tool_ran/m),
    })
  },
)

it("prints it when the publish then fails for another reason", async () => {
  const site = makeSite()
  site.agy.become({ tools: ["search_web"], ignoresPreToolUse: true })
  site.hook("remote/hooks/pre-receive", "exit 1")
  const shown = await site.cli([
    "wiki",
    "publish",
    "docs",
    "--out",
    "wiki",
    "--lane",
    "agy",
    "--lane",
    "extract",
  ])
  expect(shown).toMatchObject({
    code: 74,
    stdout: expect.stringMatching(/^Warning: agy .*tool_ran/m),
  })
})
