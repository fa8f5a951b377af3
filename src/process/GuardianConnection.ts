// Starts a guardian process, and gives the supervisor its connection to it: requests go out, and
// reports and the child's output come in. `guardian/Protocol` describes the messages.
import { type ChildProcess, spawn } from "node:child_process"
import { EventEmitter } from "node:events"
import { createRequire } from "node:module"
import { Socket } from "node:net"
import { PassThrough } from "node:stream"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import { Cleanup } from "../core/Evidence.js"
import * as Files from "../core/Files.js"
import { orUndefined } from "../core/Try.js"
import type { Pipe } from "./ChildOutput.js"
import * as Protocol from "./guardian/Protocol.js"

/** The guardian did not send the report that we waited for, and never will. */
export class GuardianLost extends Data.TaggedError("GuardianLost")<{
  /** This completes a sentence that starts with "The guardian". */
  readonly how: string
  readonly cause?: unknown
}> {}

type ReportTag = Protocol.Report["_tag"]
type ReportWith<Tag extends ReportTag> = Extract<Protocol.Report, { _tag: Tag }>

export interface GuardianConnection {
  /** This is `undefined` if the guardian could not be started. */
  readonly pid: number | undefined
  readonly send: (request: Protocol.Request) => Effect.Effect<void>
  /** Gives the first report with one of these tags, whether it has come or is still to come. */
  readonly awaitReport: <Tag extends ReportTag>(
    ...tags: ReadonlyArray<Tag>
  ) => Effect.Effect<ReportWith<Tag>, GuardianLost>
  /** Writes the child's whole stdin, and closes it unless it is to stay open. */
  readonly writeStdin: (text: string, staysOpen?: boolean) => Effect.Effect<void>
  readonly stdout: Pipe
  readonly stderr: Pipe
  /** Ends our side, which tells the guardian to end the run, remove the folder and exit. */
  readonly end: Effect.Effect<void>
  /** Kills the guardian if it is still there, waits for its exit, and closes our descriptors. */
  readonly destroy: Effect.Effect<void>
}

const Report: Schema.Schema<Protocol.Report> = Schema.Union(
  Schema.TaggedStruct("Ready", { since: Schema.Number }),
  Schema.TaggedStruct("Started", { pid: Schema.Number, start: Schema.Number }),
  Schema.TaggedStruct("Refused", { by: Schema.Literal("folder", "program"), errno: Schema.String }),
  Schema.TaggedStruct("Exited", {
    code: Schema.NullOr(Schema.Number),
    signal: Schema.NullOr(Schema.String),
  }),
  Schema.TaggedStruct("Cleared", { cleanup: Cleanup }),
  Schema.TaggedStruct("Released", { cleanup: Cleanup }),
)

const spawnGuardian = (method: Protocol.TrackingMethod, sharesStdin: boolean): ChildProcess => {
  const { resolve } = createRequire(import.meta.url)
  // We find koffi here, because a new process would spend a tenth of its start-up on the search.
  const koffiPath = orUndefined(() => resolve("koffi")) ?? ""
  return spawn(process.execPath, [resolve("#guardian"), method, koffiPath], {
    cwd: "/",
    // The guardian gets only what this Node may need in order to start. The caller's other
    // variables, such as NODE_OPTIONS, must not affect it.
    env: { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "pipe", sharesStdin ? 0 : "pipe", "pipe", "pipe"],
  })
}

/** Resolves when the guardian is gone, with the words for `GuardianLost`. */
const whenGone = (guardian: ChildProcess): Promise<string> =>
  new Promise((resolve) => {
    guardian.on("exit", (code, signal) =>
      resolve(signal === null ? `exited with code ${code}` : `was ended by ${signal}`),
    )
    guardian.on("error", (error) => resolve(`could not start (${error.message})`))
  })

interface Sockets {
  readonly messages: Socket
  /** This is absent when the child shares our own stdin. */
  readonly stdin: Socket | undefined
  readonly stdout: Socket
  readonly stderr: Socket
}

const socketsOf = (guardian: ChildProcess, sharesStdin: boolean): Sockets => {
  const sockets = guardian.stdio.filter((stream) => stream instanceof Socket)
  const messages = sockets.at(0)
  const stdin = sharesStdin ? undefined : sockets.at(1)
  const stdout = sockets.at(-2)
  const stderr = sockets.at(-1)
  if (!messages || !stdout || !stderr) throw new Error("no pipes could be opened")
  // A broken pipe only means that the other end is gone, and the reports say more about that.
  for (const socket of sockets) socket.on("error", () => {})
  return { messages, stdin, stdout, stderr }
}

/** Keeps every report that arrives, and gives the function that waits for one. */
const collectReports = (
  messages: Socket,
  gone: Promise<string>,
): GuardianConnection["awaitReport"] => {
  const decodeReport = Decode.json(Report)
  const reports: Array<Protocol.Report> = []
  const arrivals = new EventEmitter()
  Protocol.onLines(messages, (line) => {
    reports.push(...Option.toArray(decodeReport(line)))
    arrivals.emit("line")
  })
  // A guardian is lost only once the socket closes, because its last reports may follow its exit.
  const lost = messages.closed
    ? gone
    : new Promise((resolve) => messages.on("close", resolve)).then(() => gone)

  return <Tag extends ReportTag>(...tags: ReadonlyArray<Tag>) =>
    Effect.async<ReportWith<Tag>, GuardianLost>((resume) => {
      const isWanted = (report: Protocol.Report): report is ReportWith<Tag> =>
        tags.some((tag) => tag === report._tag)
      const resumeIfArrived = () => {
        const report = reports.find(isWanted)
        if (report === undefined) return
        arrivals.off("line", resumeIfArrived)
        resume(Effect.succeed(report))
      }
      arrivals.on("line", resumeIfArrived)
      resumeIfArrived()
      lost.then((how) => resume(new GuardianLost({ how })))
      return Effect.sync(() => arrivals.off("line", resumeIfArrived))
    })
}

/** A socket announces its end even if nobody reads yet. A `PassThrough` keeps it for the reader. */
const pipeFrom = (socket: Socket): Pipe => {
  const readable = socket.pipe(new PassThrough())
  const cut = () => {
    socket.unpipe(readable)
    readable.end()
  }
  socket.once("close", cut)
  return { readable, cut, bytesReceived: () => socket.bytesRead }
}

const connect = (guardian: ChildProcess, sharesStdin: boolean): GuardianConnection => {
  const gone = whenGone(guardian)
  const { messages, stdin, stdout, stderr } = socketsOf(guardian, sharesStdin)
  return {
    pid: guardian.pid,
    send: (request) =>
      Effect.sync(() => {
        if (messages.writable) messages.write(Protocol.toLine(request))
      }),
    awaitReport: collectReports(messages, gone),
    writeStdin: (text, staysOpen) =>
      Effect.sync(() => (staysOpen ? stdin?.write(text) : stdin?.end(text))),
    stdout: pipeFrom(stdout),
    stderr: pipeFrom(stderr),
    end: Effect.sync(() => messages.end()),
    destroy: Effect.promise(async () => {
      guardian.kill("SIGKILL")
      await gone
      for (const stream of guardian.stdio) stream?.destroy()
    }),
  }
}

/** Starts a guardian, without waiting for it to be ready. The caller must `destroy` it. */
export const open = (
  method: Protocol.TrackingMethod,
  sharesStdin: boolean,
): Effect.Effect<GuardianConnection, GuardianLost> =>
  Effect.try({
    try: () => connect(spawnGuardian(method, sharesStdin), sharesStdin),
    catch: (cause) =>
      new GuardianLost({ how: `could not start (${Files.describeError(cause)})`, cause }),
  })
