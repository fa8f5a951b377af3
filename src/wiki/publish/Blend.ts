// One file's content out of both sides' versions of it.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Catalog from "../Catalog.js"
import * as IndexPage from "../IndexPage.js"
import * as Records from "../Records.js"
import * as WikiFolder from "../WikiFolder.js"
import type { Checkout } from "./Checkout.js"

export type Sides<A> = Readonly<Record<"base" | "ours" | "theirs", A>>

/** Line by line, as git does. Where both changed the same lines: both versions with `--union`, else nothing. */
export const lines = Effect.fnUntraced(
  function* (
    { run }: Checkout,
    folder: string,
    sides: Sides<Buffer>,
    ...flags: ReadonlyArray<"--union">
  ) {
    const fs = yield* FileSystem
    const order = ["ours", "base", "theirs"] as const
    for (const side of order) yield* fs.writeFile(Path.join(folder, side), sides[side])
    const { code } = yield* run([
      "merge-file",
      ...flags,
      ...order.map((side) => Path.join(folder, side)),
    ])
    return code === 0
      ? Option.some(Buffer.from(yield* fs.readFile(Path.join(folder, "ours"))))
      : Option.none()
  },
  (effect, _, folder) =>
    Effect.catchTag(effect, "SystemError", "BadArgument", WikiFolder.writeFailed(folder)),
)

const tableMark = "<!-- lanekeeper:index:table -->"

/** Both sides' text around our table. Nothing if a side has left no place for the table. */
export const index = Effect.fnUntraced(function* (
  checkout: Checkout,
  folder: string,
  sides: Sides<Buffer>,
) {
  const parts = Either.all(Record.map(sides, IndexPage.split))
  if (Either.isLeft(parts)) return Option.none()
  const frames = Record.map(parts.right, ({ before, table, after }) =>
    Buffer.concat([before, Buffer.from(table.length > 0 ? tableMark : ""), after]),
  )
  return Option.map(yield* lines(checkout, folder, frames, "--union"), (frame) => {
    const [before = "", ...rest] = frame.toString("latin1").split(tableMark)
    const table = rest.length > 0 ? parts.right.ours.table.toString("latin1") : ""
    return Buffer.from(before + table + rest.join(""), "latin1")
  })
})

export const record = Effect.fnUntraced(function* (
  wiki: string,
  sides: Sides<Buffer>,
  taken: ReadonlySet<string>,
) {
  const now = yield* Clock.currentTimeMillis
  const records = yield* Effect.all(
    Record.map(sides, (bytes) => Catalog.parse(wiki, new TextDecoder().decode(bytes))),
  )
  return Buffer.from(Records.render(Records.merge(records, taken, now), now))
})
