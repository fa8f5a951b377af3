// Alerts from real commands, to receivers on loopback.
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { startReceiver } from "../support/Receiver.js"
import { describeWithRedis, startRedis } from "../support/Redis.js"
import {
  isRunning,
  makeWorld,
  quotaLine,
  refreshToken,
  rowsOf,
  signInCommand,
  until,
} from "../support/World.js"

/** The lane `first` is signed out while the file `out` exists, and `second` always answers. */
const alertWorld = (alerts, env = {}) => {
  const world = makeWorld({}, { env })
  const script = (text) => ({
    kind: "command",
    command: ["/bin/sh", "-c", text],
    concurrency: 10,
    grace: "200ms",
  })
  const error = `echo "Error: 401 Unauthorized for $(/bin/cat) with sk-ant-made-up-0123456789abcdef" >&2`
  const first = script(`[ -e '${world.path("out")}' ] || exec /bin/echo Fine.; ${error}; exit 1`)
  const lanes = { first, second: script("echo Fine."), agy: { grace: "200ms" } }
  const configure = (sinks) =>
    world.configure({ default_lanes: ["first", "second"], lanes, alerts: sinks })
  configure(alerts)
  world.write("out", "")
  const run = () => world.call("run", { prompt: "my private prompt" })
  const repair = () => Fs.rmSync(world.path("out"))
  return { ...world, run, repair, configure }
}

it("tells once of a fault that a fallback hid, with the repair, and once of its end", async () => {
  const receiver = await startReceiver()
  const world = alertWorld([{ url: receiver.url }])
  for (const _ of [1, 2]) expect(await world.run()).toMatchObject({ lane: "second" })
  world.repair()
  for (const _ of [1, 2]) expect(await world.run()).toMatchObject({ lane: "first" })

  expect(receiver.events()).toEqual(["first broken", "first recovered"])
  expect(receiver.alerts()[0]).toMatchObject({
    v: 1,
    reason: "auth_required",
    guidance: expect.stringMatching(/signed out.*\n1\. Sign in.*preflight --lane first --deep/s),
    command: expect.any(String),
    message: expect.stringContaining("401"),
    host: expect.any(String),
    t: expect.stringMatching(/^\d{4}-/),
  })
  expect(receiver.posts[0].body).not.toMatch(/private prompt|0123456789abcdef/)
})

it("gives a command the alert on stdin, also for a sign-out in exec and for a spent quota", async () => {
  const world = makeWorld({ revoked: true })
  const alerts = [{ command: ["/bin/sh", "-c", `/bin/cat >>'${world.path("alerts")}'`] }]
  world.configure({ alerts, lanes: { agy: { grace: "200ms" } } })
  await world.call("run", { prompt: "hi" })
  await world.cli([
    "exec",
    "--lane",
    "agy",
    "--",
    "/bin/sh",
    "-c",
    `echo "error: ${quotaLine("2h")}" >&2; exit 1`,
  ])
  expect(rowsOf(world.path("alerts"))).toMatchObject([
    { event: "broken", lane: "agy", command: signInCommand },
    { event: "quota_low", lane: "agy", reason: "quota" },
  ])
  expect(world.read("alerts") + world.read("state/alerts/state.json")).not.toContain(refreshToken)
})

it("lets health tell of a lane that broke before there were alerts", async () => {
  const receiver = await startReceiver()
  const world = alertWorld([])
  await world.run()
  world.configure([{ url: receiver.url }])
  await world.call("health", { ledger: world.path("state/ledger.jsonl") })
  expect(receiver.events()).toEqual([])
  await world.call("health")
  await world.call("status")
  expect(receiver.events()).toEqual(["first broken"])
})

describe("a receiver that fails", () => {
  it.each([500, 302, "silent"])(
    "with %s fails no job, and gets its alerts later, in order",
    async (status) => {
      const [failing, healthy] = [await startReceiver(status), await startReceiver()]
      const world = alertWorld([{ url: failing.url }, { url: healthy.url }])
      const { code, stderr } = await world.cli(["run", "hi"])
      expect(code).toBe(0)
      expect(stderr).toContain(`An alert was not delivered: ${failing.origin} `)
      expect(stderr + world.read("state/alerts/state.json")).not.toContain("secret-part")

      world.repair()
      await world.run()
      failing.status = 200
      await world.call("reset", { lane: "first" })
      await world.call("reset", { lane: "first" })
      const both = ["first broken", "first recovered"]
      expect([failing.events(), healthy.events()]).toEqual([both, both])
    },
  )

  it("by being slow is not flooded, and gets the rest from alert send", async () => {
    const receiver = Object.assign(await startReceiver(), { delay: 60_000 })
    const world = alertWorld([{ url: receiver.url }])
    await world.run()
    world.repair()
    for (const _ of [1, 2, 3, 4]) await world.run()
    expect(receiver.events()).toEqual(Array(3).fill("first broken"))

    receiver.delay = 0
    expect(await world.json(["alert", "send"])).toMatchObject({ code: 0 })
    expect(receiver.events().slice(3)).toEqual(["first broken", "first recovered"])
    receiver.delay = 1600
    expect((await world.cli(["alert", "test"])).stderr).toContain("lanekeeper alert send")
  })

  it("as a command that hangs is ended, and its alert goes to the sink that replaces it", async () => {
    const receiver = await startReceiver()
    const world = alertWorld([])
    world.configure([
      {
        command: [
          "/bin/sh",
          "-c",
          `trap '' TERM; echo $$ >'${world.path("pid")}'; exec /bin/sleep 600`,
        ],
      },
    ])
    expect(await world.cli(["run", "hi"])).toMatchObject({ code: 0 })
    await until(() => !isRunning(world.read("pid").trim()))
    world.configure([{ url: receiver.url }])
    await world.call("reset", { lane: "first" })
    expect(receiver.events()).toEqual(["first broken"])
  })
})

it("alert test tries each sink, and prints no secret", async () => {
  const [good, bad] = [await startReceiver(), await startReceiver(403)]
  const withLogin = good.url.replace("//", "//me:p%40ss@")
  const world = alertWorld([
    { url: withLogin },
    { url: bad.url, format: "slack" },
    { command: ["/no/such", "--token", "tok-12345678"] },
  ])
  const result = await world.json(["alert", "test"])
  expect(result).toMatchObject({
    code: 1,
    reason: "delivery_failed",
    data: {
      deliveries: [
        { ok: true },
        { sink: bad.origin, error: "It answered with status 403" },
        { sink: "such", ok: false },
      ],
    },
  })
  expect(JSON.stringify(result)).not.toMatch(/secret-part|p%40ss|tok-1234/)
  expect(good.posts).toMatchObject([{ headers: { authorization: `Basic ${btoa("me:p@ss")}` } }])
  expect(good.alerts()).toMatchObject([{ event: "test" }])
})

it.each([
  [[], "has no alerts"],
  [[{}], "either url or command"],
  [[{ command: ["x"], format: "slack" }], "only a url takes"],
  [[{ url: "http://127.0.0.1/", format: "Slack" }], '"slack", "discord" or "ntfy"'],
  [{ url: "http://127.0.0.1/" }, "a list of sinks"],
  [[{ command: "notify-me" }], "a list of a program and its arguments"],
  [[{ command: ["curl http://127.0.0.1/secret-part"] }], "strings of their own"],
  [[{ url: "hooks.example/secret-part" }], "alerts.0.url: must be an http"],
])("refuses the alerts %j", async (alerts, cause) => {
  const { code, guidance } = await alertWorld(alerts).json(["alert", "test"])
  expect([code, guidance]).toEqual([2, expect.stringContaining(cause)])
  expect(guidance).not.toContain("secret-part")
})

describeWithRedis("in Redis", () => {
  it("sends each change once, from whichever of the machines sees it first", async () => {
    const [{ url }, receiver] = [await startRedis(), await startReceiver()]
    const machines = [1, 2, 3, 4].map(() =>
      alertWorld([{ url: receiver.url }], { LANEKEEPER_STATE_URL: url }),
    )
    await Promise.all(machines.map(({ run }) => run()))
    for (const { repair } of machines) repair()
    await Promise.all(machines.map(({ run }) => run()))
    await machines[0].call("reset", { lane: "first" })
    expect(receiver.events()).toEqual(["first broken", "first recovered"])
  })
})
