import { spawnSync } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import * as Fs from "node:fs"
import { Writable } from "node:stream"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { Lanekeeper } from "../../../src/index.js"
import { PATH } from "../../support/Misbehaving.js"
import { binary, makeWorld, until } from "../../support/World.js"

const shellWorld = () => makeWorld({}, { env: { PATH, KEPT: "as it was" } })
const nowhere = () => new Writable({ write: (_bytes, _encoding, done) => done() })
const sh = (world, script, options) =>
  world.call("exec", {
    command: ["sh", "-c", script],
    stdin: "",
    stdout: nowhere(),
    stderr: nowhere(),
    ...options,
  })

/** A shell line in which `lanekeeper` is the binary. */
const inShell = (world, line, options) =>
  spawnSync("sh", ["-c", `lanekeeper() { "$0" "${binary}" "$@"; }; ${line}`, process.execPath], {
    cwd: world.root,
    env: world.env,
    maxBuffer: 1 << 26,
    ...options,
  })

it("passes bytes, the folder, the environment and the exit code through unchanged", () => {
  const world = shellWorld()
  const input = randomBytes(3_000_000)
  const script = 'cat /dev/stdin; echo "$KEPT in $PWD: $1" > /dev/stderr; exit 3'
  const { stdout, stderr, status } = inShell(
    world,
    `cat | lanekeeper exec --json --report r -- sh -c '${script}' - --help`,
    { input },
  )
  expect([stdout.equals(input), String(stderr), status]).toEqual([
    true,
    `as it was in ${world.root}: --help\n`,
    3,
  ])
  expect(JSON.parse(world.read("r"))).toMatchObject({
    reason: "exit_code",
    lane: null,
    data: { exit_code: 3 },
  })
  expect(world.ledger()).toMatchObject([
    { provider: "exec", op: "exec", status: 3, reason: "exit_code", ok: false },
  ])
})

it("keeps the order of two outputs that go to one place, and takes no input that the command does not read", () => {
  const script = "for i in $(seq 50); do echo $i; echo -$i >&2; done"
  const { stdout } = inShell(
    shellWorld(),
    `echo rest | { lanekeeper exec -- sh -c '${script}' 2>&1; cat; }`,
  )
  expect(String(stdout)).toBe(
    `${Array.from({ length: 50 }, (_, i) => `${i + 1}\n-${i + 1}\n`).join("")}rest\n`,
  )
})

it.each([
  ["lanekeeper exec -- sh -c 'kill -9 $$'", 137, /^$/],
  ["lanekeeper exec -- no-such-program", 127, /Cannot start no-such-program \(ENOENT\)/],
  ["lanekeeper exec -- /etc/passwd", 126, /not executable/],
  ["lanekeeper exec --idle-timeout 100ms -- sleep 60", 124, /idle_timeout/],
  ["lanekeeper exec --report no/such -- touch ran", 74, /Cannot write the report/],
  ["lanekeeper exec touch ran", 2, /then --, then the COMMAND/],
  [
    "exit $({ { lanekeeper exec -- yes; echo $? >&3; } | head -c 1 > /dev/null; } 3>&1)",
    74,
    /stdout could not be passed on/,
  ],
])("%s exits %i, and says why on stderr alone", (line, status, complaint) => {
  const world = shellWorld()
  expect(inShell(world, line, { encoding: "utf8" })).toMatchObject({
    status,
    stdout: "",
    stderr: expect.stringMatching(complaint),
  })
  expect([world.exists("ran"), Fs.readdirSync(world.tmp)]).toEqual([false, []])
})

it("starts nothing when TMPDIR is full", ({ skip }) => {
  const world = shellWorld()
  const mount = `mount -t tmpfs -o size=4k none "$TMPDIR"`
  skip(
    spawnSync("unshare", ["-rm", "sh", "-c", mount], { env: world.env }).status !== 0,
    "cannot mount a small disk",
  )
  const script = `${mount}; cat /dev/zero > "$TMPDIR/fill"; "$0" "$1" exec -- touch ran; echo $?; ls "$TMPDIR"`
  const options = { cwd: world.root, env: world.env, encoding: "utf8" }
  const { stdout, stderr } = spawnSync(
    "unshare",
    ["-rm", "sh", "-c", script, process.execPath, binary],
    options,
  )
  expect([stdout, world.exists("ran")]).toEqual(["74\nfill\n", false])
  expect(stderr).toMatch(/temp_unavailable.*ENOSPC/s)
})

it("holds a fast command back for a reader that has stopped, and then loses nothing", async () => {
  const world = shellWorld()
  const held = []
  let received = 0
  const stdout = new Writable({
    write: (bytes, _, done) => {
      received += bytes.length
      held.length === 0 ? held.push(done) : done()
    },
  })
  const progress = world.path("written")
  const result = sh(
    world,
    `for i in $(seq 40); do head -c 1000000 /dev/zero; echo $i >> "${progress}"; done`,
    {
      stdout,
    },
  )
  await until(() => held.length > 0)
  // A whole other run gives it time to get ahead, if it can.
  await sh(world, "true")
  expect(world.exists("written") ? world.read("written").split("\n").length : 0).toBeLessThan(5)
  held[0]()
  expect([(await result).data, received]).toEqual([{ exit_code: 0, signal: null }, 40_000_000])
})

const spent =
  "ERROR: You’ve hit your usage limit. Upgrade to Pro or try again in 2 days 17 hours 14 minutes."

it("starts a cooldown on the CLI's own last words, and then launches nothing on that lane", async () => {
  const world = shellWorld()
  const env = { WORDS: spent }
  for (const script of [
    'echo "$WORDS"; echo Done.',
    'echo "$WORDS"; echo "Tests: 1 failed"; exit 1',
  ])
    await sh(world, script, { lane: "codex", env })
  await sh(world, 'echo "$WORDS" >&2; exit 1', { env })
  expect(await sh(world, 'echo "$WORDS" >&2; exit 1', { lane: "codex", env })).toMatchObject({
    _tag: "Pending",
    data: { exit_code: 1 },
    evidence: { retry_after_seconds: 234_840, cleanup: { status: "verified" } },
  })
  expect((await world.cli(["exec", "--lane", "codex", "--", "touch", "ran"])).code).toBe(75)
  expect(world.exists("ran")).toBe(false)
  expect(world.ledger().map(({ provider, status, reason }) => [provider, status, reason])).toEqual([
    ["codex", 0, undefined],
    ["codex", 1, "exit_code"],
    ["exec", 1, "quota"],
    ["codex", 1, "quota"],
    ["codex", "cooldown", "quota"],
  ])
})

it("records a failure that exits 0, and passes that code on", async () => {
  const world = shellWorld()
  const script = `echo "You've hit your Opus limit · resets in 2h"`
  const args = ["exec", "--lane", "claude", "--report", "report", "--", "sh", "-c", script]
  expect(await world.cli(args)).toMatchObject({ code: 0, stderr: "" })
  expect(JSON.parse(world.read("report"))).toMatchObject({
    ok: false,
    reason: "quota",
    data: { exit_code: 0 },
    evidence: { subreason: "model_quota", retry_after_seconds: 7200 },
  })
  expect(world.ledger()).toMatchObject([
    { status: 0, ok: false, reason: "quota", subreason: "model_quota" },
  ])
  // Without a lane or an agent, the command may only have printed an old message.
  expect(await sh(world, script)).toMatchObject({ lane: null, data: { exit_code: 0 } })
  expect(world.ledger()[1]).toMatchObject({ ok: true })
})

it("is not cooled by another CLI that its command runs", async () => {
  const world = shellWorld()
  const options = { lane: "claude", env: { WORDS: spent } }
  const error = await sh(world, 'echo "$WORDS" >&2; exit 1', options)
  expect(error).toMatchObject({ reason: "exit_code" })
  expect(await sh(world, "true", options)).toMatchObject({ data: { exit_code: 0 } })
})

it("names the sign-in command, and keeps a prompt out of the record", async () => {
  const world = shellWorld()
  const command = [
    "sh",
    "-c",
    'echo "Failed to authenticate. $1"; exit 1',
    "-",
    "the secret plan for March",
  ]
  const error = await sh(world, "", { lane: "claude", command })
  expect(error).toMatchObject({ _tag: "AuthRequired", command: "claude auth login" })
  expect(JSON.stringify([error, world.ledger()])).not.toMatch(/secret plan/)
})

it("honours the slots of a lane of any name", async () => {
  const world = shellWorld()
  world.configure({ lanes: { builds: { concurrency: 1 } } })
  const first = world.start(["exec", "--lane", "builds", "--", "sh", "-c", "echo; sleep 60"])
  await once(first.child.stdout, "data")
  expect(await sh(world, "true", { lane: "builds" })).toMatchObject({
    _tag: "Pending",
    reason: "concurrency",
  })
  first.child.kill()
  await first.ended
  expect(await sh(world, "true", { lane: "builds" })).toMatchObject({
    lane: "builds",
    data: { exit_code: 0 },
  })
})

it("runs in a given folder, and names one that is missing", async () => {
  const world = shellWorld()
  await sh(world, "touch here", { cwd: world.path("home") })
  expect(world.exists("home/here")).toBe(true)
  expect(await sh(world, "true", { cwd: world.path("gone") })).toMatchObject({
    reason: "usage",
    guidance: expect.stringMatching(/gone/),
  })
})

it("keeps no descriptor, handle or listener of a run, however it ends", async () => {
  const stdout = nowhere()
  const census = () => [
    Fs.readdirSync("/proc/self/fd").length,
    process.getActiveResourcesInfo().filter((name) => /Pipe|Process/.test(name)).length,
    ...[process, stdout].map(
      (emitter) => emitter.eventNames().flatMap((name) => emitter.listeners(name)).length,
    ),
  ]
  const round = Effect.flatMap(Lanekeeper, ({ exec }) =>
    Effect.forEach(
      [
        { command: ["echo"] },
        { command: ["no-such-program"] },
        { command: ["sleep", "60"], timeout: "1ms" },
      ],
      (options) => Effect.either(exec({ ...options, stdin: "", stdout })),
    ),
  )
  const settled = Effect.delay(Effect.sync(census), 0)
  const [before, after] = await Effect.all([
    Effect.zipRight(round, settled),
    Effect.zipRight(Effect.repeatN(round, 2), settled),
  ]).pipe(Effect.provide(Lanekeeper.layerWith({ env: shellWorld().env })), Effect.runPromise)
  for (const [index, count] of after.entries()) expect(count).toBeLessThanOrEqual(before[index])
})
