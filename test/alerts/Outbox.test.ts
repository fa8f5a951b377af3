import { Duration, Effect } from "effect"
import { expect, it } from "vitest"
import * as Outbox from "../../src/alerts/Outbox.js"
import { Lanekeeper } from "../../src/index.js"
import { makeWorld } from "../support/World.js"

const texts = { reason: null, title: "", guidance: "", command: null, message: null }
const record = (lane) =>
  Outbox.record([
    { topic: lane, since: 0, problem: { event: "broken", lane, recurs: false, ...texts } },
  ])

it("loses no alert and repeats none, when all are recorded and sent at the same moment", async () => {
  const lanes = ["a", "b", "c", "d"]
  const sent = []
  const deliver = ({ lane }) =>
    Effect.delay(
      Effect.sync(() => sent.push(lane)),
      "20 millis",
    )
  const sink = { id: "sink", deliver }
  const atOnce = (work) => Effect.forEach(lanes, work, { concurrency: "unbounded" })
  await atOnce(record).pipe(
    Effect.zipRight(atOnce(() => Outbox.sendDue(sink, [sink], Duration.minutes(1)))),
    Effect.provide(Lanekeeper.dependencies({ env: makeWorld().env })),
    Effect.runPromise,
  )
  expect(sent.sort()).toEqual(lanes)
})
