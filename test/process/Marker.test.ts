// Runs the marker sweep over a simulated process table, on a test clock.
import { expect, it } from "@effect/vitest"
import { Clock, Duration, Effect, Fiber, FastCheck as fc, Option, TestClock } from "effect"
import * as Escalation from "../../src/process/Escalation.js"
import * as Leftovers from "../../src/process/Leftovers.js"
import * as Marker from "../../src/process/Marker.js"
import { ProcessTable, ProcessTableUnreadable } from "../../src/process/ProcessTable.js"

const marker = "LANEKEEPER_REQUEST_ID=run-1"
const search = { requestId: "run-1", uid: 1000, since: 500, known: new Set(), sessions: new Set() }

const ours = fc.record({
  ours: fc.constant(true),
  environ: fc.constantFrom(marker, `A=1\0${marker}\0B=2\0`),
  onTerm: fc.constantFrom("exits", "ignores", "forks", "erases its marker", "passes its pid on"),
  stopped: fc.boolean(),
  lingersAsZombie: fc.boolean(),
  exitsByItselfAt: fc.option(fc.nat(40), { nil: undefined }),
})

const stranger = fc.constantFrom(
  { environ: `${marker}0` },
  { environ: `X${marker}` },
  { environ: `NOTE=${marker}` },
  { environ: marker, uid: 0 },
  { environ: undefined, start: 499 },
  { environ: undefined, uid: 0 },
  { environ: undefined, alive: false },
)

const simulate = (specs) => {
  const rows = []
  const signals = []
  const add = (spec) => {
    const pid = 100 + rows.length
    rows.push({
      pid,
      parent: 1,
      group: pid,
      session: pid,
      start: 600,
      uid: 1000,
      alive: true,
      ...spec,
    })
  }
  const die = (row) =>
    Object.assign(row, { alive: false, environ: undefined, gone: !row.lingersAsZombie })
  const reactions = {
    exits: die,
    ignores: () => {},
    forks: (row) => {
      die(row)
      add({ ours: true, environ: marker, onTerm: "ignores" })
    },
    "erases its marker": (row) => Object.assign(row, { environ: "" }),
    "passes its pid on": (row) => {
      die(row)
      row.gone = true
      add({ pid: row.pid, start: 700, environ: "" })
    },
  }
  specs.forEach(add)

  const table = ProcessTable.of({
    read: () =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        for (const row of rows) if (row.alive && row.exitsByItselfAt <= now) die(row)
        return rows.filter((row) => !row.gone).map((row) => ({ ...row }))
      }),
    killGroup: (group) =>
      Effect.sync(() => expect(rows.filter((row) => row.group === group && !row.ours)).toEqual([])),
    signal: ({ pid, start }, signal) =>
      Effect.map(Clock.currentTimeMillis, (at) => {
        const row = rows.find((row) => row.pid === pid && row.start === start && row.alive)
        if (row === undefined) return
        signals.push({ row, signal, at })
        if (signal === "SIGKILL" && !row.unkillable) die(row)
        if (signal === "SIGTERM") row.termPending = true
        if (signal === "SIGCONT") row.stopped = false
        if (!row.termPending || row.stopped || !row.alive) return
        row.termPending = false
        reactions[row.onTerm](row)
      }),
  })
  return { rows, signals, table }
}

const sweep = (table, grace) =>
  Effect.gen(function* () {
    const timed = Effect.timed(Leftovers.sweepMarked(search, Duration.millis(grace)))
    const fiber = yield* Effect.fork(Effect.provideService(timed, ProcessTable, table))
    yield* TestClock.adjust(grace + Escalation.killMillis + 1)
    const exit = yield* Fiber.poll(fiber)
    const [took, cleanup] = yield* Option.getOrThrow(exit)
    return { took: Duration.toMillis(took), cleanup }
  })

it.effect.prop(
  "ends all that is ours within the grace period, touches nothing else, and is unverified if it cannot read a process",
  [fc.array(fc.oneof(ours, stranger), { maxLength: 8 }), fc.nat(30), fc.boolean()],
  ([specs, grace, hidden]) =>
    Effect.gen(function* () {
      const { rows, signals, table } = simulate(hidden ? [...specs, { environ: undefined }] : specs)
      const { took, cleanup } = yield* sweep(table, grace)

      expect(cleanup.status).toBe(hidden ? "unverified" : "best_effort")
      expect(rows.filter((row) => row.ours && row.alive)).toEqual([])
      expect(signals.filter(({ row }) => !row.ours)).toEqual([])
      expect(took).toBeLessThanOrEqual(grace + 2)
      for (const { row, signal, at } of signals) {
        expect(at >= grace).toBe(signal === "SIGKILL")
        // One that would have gone quietly, even if stopped, is given the chance.
        if (grace > 0 && row.onTerm === "exits") expect(signal).not.toBe("SIGKILL")
        expect(
          signals.filter((other) => other.row === row && other.signal === signal),
        ).toHaveLength(1)
      }
    }),
  { fastCheck: { seed: 3, numRuns: 100 } },
)

it.effect("reports a process that outlives SIGKILL, at the deadline", () =>
  Effect.gen(function* () {
    const { table } = simulate([
      { ours: true, environ: marker, onTerm: "ignores", unkillable: true },
    ])
    expect(yield* sweep(table, 10)).toEqual({
      took: 10 + Escalation.killMillis,
      cleanup: { status: "survivor", detail: "pid 100 outlived SIGKILL" },
    })
  }),
)

it.effect("fails closed where the table cannot be read", () =>
  Effect.gen(function* () {
    const { cleanup } = yield* sweep({ read: () => Effect.fail(new ProcessTableUnreadable()) }, 10)
    expect(cleanup.status).toBe("unverified")
  }),
)

it("follows descent and sessions from the marked, and is uncertain only of what could be the run's", () => {
  const row = (pid, more) => ({
    pid,
    parent: 1,
    group: pid,
    session: pid,
    start: 600,
    uid: 1000,
    alive: true,
    ...more,
  })
  const { ours, uncertain, groups } = Marker.find(search, [
    row(10, { environ: marker }),
    row(11, { environ: "", parent: 10 }),
    row(12, { environ: "", session: 11, group: 11 }),
    row(13, { environ: undefined, parent: 10, uid: 0 }),
    row(20, { environ: undefined, start: 400 }),
    row(21, { environ: undefined, session: 20, group: 20 }),
    row(22, { environ: undefined, parent: 21 }),
    row(23, { environ: marker, session: 20, group: 20 }),
    row(30, { environ: undefined }),
  ])
  expect([ours, uncertain].map((rows) => rows.map(({ pid }) => pid).sort())).toEqual([
    [10, 11, 12, 23],
    [13, 30],
  ])
  expect(groups).toEqual([10, 11])
})
