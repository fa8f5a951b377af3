// The supervisor's end of a guardian.
import { EventEmitter } from "node:events"
import { Socket } from "node:net"
import { PassThrough, type Readable } from "node:stream"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Decode from "../core/Decode.js"
import * as Files from "../core/Files.js"
import { onLines } from "./guardian/Framing.js"
import { type Means, type Order, Report } from "./guardian/Protocol.js"
import * as Spawn from "./guardian/Spawn.js"

/** The guardian is gone, without the report that we waited for. */
export class GuardianLost extends Data.TaggedError("GuardianLost")<{ readonly how: string }> {}

export interface Pipe {
  readonly readable: Readable
  /** Ends `readable` after what it holds, though a writer is still there. */
  readonly cut: () => void
  /** How many bytes have come through it so far. */
  readonly received: () => number
}

export interface Lifeline {
  readonly send: (order: Order) => Effect.Effect<void>
  /** The first report with one of these tags, whether it has come already or is still to come. */
  readonly await: <Tag extends Report["_tag"]>(
    ...tags: ReadonlyArray<Tag>
  ) => Effect.Effect<Extract<Report, { _tag: Tag }>, GuardianLost>
  /** Gives the child its whole stdin. */
  readonly feed: (text: string) => Effect.Effect<void>
  readonly stdout: Pipe
  readonly stderr: Pipe
  /** Tells the guardian to end the run, remove the folder and exit. */
  readonly hangUp: Effect.Effect<void>
  /** Ends the guardian if it is still there, waits for that, and closes our descriptors. */
  readonly sever: Effect.Effect<void>
}

const decodeReport = Decode.json(Report)

// A socket announces its end even to no reader; a `PassThrough` keeps it for the first one.
const pipeFrom = (socket: Socket): Pipe => {
  const readable = socket.pipe(new PassThrough())
  const cut = () => {
    socket.unpipe(readable)
    readable.end()
  }
  socket.once("close", cut)
  return { readable, cut, received: () => socket.bytesRead }
}

const connect = ({ guardian, gone }: Spawn.Spawned, sharesStdin: boolean): Lifeline => {
  const pipes = guardian.stdio.filter((pipe) => pipe instanceof Socket)
  const [lifeline, stdout, stderr] = [pipes.at(0), pipes.at(-2), pipes.at(-1)]
  const stdin = sharesStdin ? undefined : pipes.at(1)
  if (!lifeline || !stdout || !stderr) throw new Error("no pipes could be opened")
  // A broken pipe means that the other end is gone, which the reports tell better.
  for (const pipe of pipes) pipe.on("error", () => {})

  const reports: Array<Report> = []
  const lines = new EventEmitter()
  onLines(lifeline, (line) => {
    reports.push(...Option.toArray(decodeReport(line)))
    lines.emit("line")
  })
  const lost = lifeline.closed
    ? gone
    : new Promise((resolve) => lifeline.on("close", resolve)).then(() => gone)

  return {
    send: (order) =>
      Effect.sync(() => lifeline.writable && lifeline.write(`${JSON.stringify(order)}\n`)),
    await: <Tag extends Report["_tag"]>(...tags: ReadonlyArray<Tag>) =>
      Effect.async<Extract<Report, { _tag: Tag }>, GuardianLost>((resume) => {
        const wanted = (report: Report): report is Extract<Report, { _tag: Tag }> =>
          tags.some((tag) => tag === report._tag)
        const look = () => {
          const report = reports.find(wanted)
          if (report === undefined) return
          lines.off("line", look)
          resume(Effect.succeed(report))
        }
        lines.on("line", look)
        look()
        lost.then((how) => resume(new GuardianLost({ how })))
        return Effect.sync(() => lines.off("line", look))
      }),
    feed: (text) => Effect.sync(() => stdin?.end(text)),
    stdout: pipeFrom(stdout),
    stderr: pipeFrom(stderr),
    hangUp: Effect.sync(() => lifeline.end()),
    sever: Effect.promise(() => Spawn.end({ guardian, gone })),
  }
}

export const open = (means: Means, sharesStdin: boolean): Effect.Effect<Lifeline, GuardianLost> =>
  Effect.try({
    try: () => connect(Spawn.start(means, sharesStdin), sharesStdin),
    catch: (cause) => new GuardianLost({ how: `could not start (${Files.describe(cause)})` }),
  })
