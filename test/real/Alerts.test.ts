// Alerts about the real Codex, and to a real ntfy server.
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { createServer } from "node:net"
import { expect, it, onTestFinished } from "vitest"
import { vendorWorld } from "../support/RealLanes.js"
import { startReceiver } from "../support/Receiver.js"
import { makeWorld, until } from "../support/World.js"

const summary = "This page explains how the topic works in practice."

it("sends one alert for a sign-out in the middle of ten batches, and one for its repair", async () => {
  const receiver = await startReceiver()
  const script = (_, index) => {
    if (index === 8) world.accounts.revokeAll()
    return { text: summary }
  }
  const world = await vendorWorld("codex", script)
  const config = JSON.parse(world.read("home/.config/lanekeeper/config.json"))
  config.lanes.codex.concurrency = 4
  config.lanes.spare = { kind: "command", command: ["/bin/echo", summary] }
  config.default_lanes.push("spare")
  config.alerts = [{ url: receiver.url }]
  world.write("home/.config/lanekeeper/config.json", JSON.stringify(config))
  world.pages(2)
  const inTenProcesses = (argsOf) =>
    Promise.all(Array.from({ length: 10 }, (_, at) => world.json(argsOf(at))))

  await world.signIn()
  const synced = await inTenProcesses((at) => ["wiki", "sync", "docs", "--out", `wiki-${at}`])
  expect(synced.map(({ code }) => code)).toEqual(Array(10).fill(0))
  expect(receiver.alerts()).toMatchObject([
    { event: "broken", lane: "codex", command: "codex login" },
  ])

  await world.signIn()
  await inTenProcesses(() => ["run", "hi", "--lane", "codex", "--wait", "3m"])
  expect(receiver.events()).toEqual(["codex broken", "codex recovered"])
})

const hasNtfy = spawnSync("ntfy", ["--help"]).status === 0

it.runIf(hasNtfy || process.env.CI)("reaches a real ntfy server as plain text", async () => {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const address = `127.0.0.1:${probe.address().port}`
  await once(probe.close(), "close")
  const world = makeWorld()
  const args = ["serve", "--config", world.write("ntfy.yml", ""), "--listen-http", address]
  const server = spawn("ntfy", args, { env: { PATH: process.env.PATH }, stdio: "ignore" })
  onTestFinished(() => server.kill("SIGKILL"))
  await until(() =>
    fetch(`http://${address}/v1/health`).then(
      ({ ok }) => ok,
      () => false,
    ),
  )

  const failing = ["/bin/sh", "-c", "echo 'Error: 401 Unauthorized **für** [x](y)' >&2; exit 1"]
  const alerts = [{ url: `http://${address}/lanes`, format: "ntfy" }]
  world.configure({ alerts, lanes: { one: { kind: "command", command: failing } } })
  await world.json(["run", "hi", "--lane", "one"])
  const message = await (await fetch(`http://${address}/lanes/json?poll=1`)).json()
  expect(message).toMatchObject({
    title: expect.stringMatching(/: one is broken: Signed out$/),
    message: expect.stringContaining("**für** [x](y)"),
    priority: 4,
  })
  expect(message).not.toHaveProperty("content_type")
})
