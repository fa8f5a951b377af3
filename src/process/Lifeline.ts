// The supervisor's end of a guardian.
import { spawn } from "node:child_process"
import { EventEmitter } from "node:events"
import { createRequire } from "node:module"
import { Duplex, PassThrough, type Readable } from "node:stream"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Decode from "../core/Decode.js"
import * as Files from "../core/Files.js"
import { onLines } from "./guardian/Framing.js"
import { type Order, Report } from "./guardian/Protocol.js"

/** The guardian is gone, without the report that we waited for. */
export class GuardianLost extends Data.TaggedError("GuardianLost")<{ readonly how: string }> {}

export interface Pipe {
  readonly readable: Readable
  /** Ends `readable` after what it holds, though a writer is still there. */
  readonly cut: () => void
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
const pipeFrom = (socket: Duplex): Pipe => {
  const readable = socket.pipe(new PassThrough())
  const cut = () => {
    socket.unpipe(readable)
    readable.end()
  }
  socket.once("close", cut)
  return { readable, cut }
}

const connect = (program: string, args: ReadonlyArray<string>, sharesStdin: boolean): Lifeline => {
  const guardian = spawn(process.execPath, [program, ...args], {
    cwd: "/",
    // Nothing of the caller's, such as NODE_OPTIONS, but what this Node may need in order to start.
    env: { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "pipe", sharesStdin ? 0 : "pipe", "pipe", "pipe"],
  })
  const gone = new Promise<string>((resolve) =>
    guardian
      .on("exit", (code, signal) => resolve(signal === null ? `exited with code ${code}` : `was ended by ${signal}`))
      .on("error", (error) => resolve(`could not start (${error.message})`)),
  )
  const pipes = guardian.stdio.filter((pipe) => pipe instanceof Duplex)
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
  const lost = new Promise((resolve) => lifeline.on("close", resolve)).then(() => gone)

  return {
    send: (order) => Effect.sync(() => lifeline.writable && lifeline.write(`${JSON.stringify(order)}\n`)),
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
    sever: Effect.promise(async () => {
      guardian.kill("SIGKILL")
      await gone
      for (const pipe of pipes) pipe.destroy()
    }),
  }
}

export const open = (args: ReadonlyArray<string>, sharesStdin: boolean): Effect.Effect<Lifeline, GuardianLost> =>
  Effect.try({
    try: () => connect(createRequire(import.meta.url).resolve("#guardian"), args, sharesStdin),
    catch: (cause) => new GuardianLost({ how: `could not start (${Files.describe(cause)})` }),
  })
