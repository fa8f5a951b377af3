// The `Config` service: finds the configuration, reads it, and resolves the paths in it.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import * as Decode from "./Decode.js"
import { InvalidInput } from "./Errors.js"
import { Host } from "./Host.js"
import * as Input from "./Input.js"
import * as JsonText from "./JsonText.js"
import * as Places from "./Places.js"
import { Settings } from "./Settings.js"

/** The configuration as it is written. */
export type ConfigInput = typeof Settings.Encoded

const invalid = (guidance: string) => new InvalidInput({ reason: "config_invalid", guidance })

const decode = Effect.fnUntraced(function* (input: unknown, origin: string, folder: string) {
  const host = yield* Host
  const config = yield* Either.mapLeft(Decode.strictly(Settings)(input), (error) =>
    invalid(`${origin}: ${Decode.explain(error)}`),
  )
  // A program without a slash is not a path. It is looked up on PATH later.
  const program = (name: string) => (name.includes("/") ? Places.expand(host, name, folder) : name)
  const lanes = Record.map(config.lanes, (lane) => ({
    ...lane,
    ...(lane.bin && { bin: program(lane.bin) }),
    ...(lane.command && { command: Arr.modifyNonEmptyHead(lane.command, program) }),
    ...(lane.token_file && { token_file: Places.expand(host, lane.token_file, folder) }),
  }))
  const { restart_command, worktree_root } = config.loop ?? {}
  const loop = {
    ...config.loop,
    ...(restart_command && { restart_command: Arr.modifyNonEmptyHead(restart_command, program) }),
    ...(worktree_root && { worktree_root: Places.expand(host, worktree_root, folder) }),
  }
  const alerts = config.alerts.map((sink) => ({
    ...sink,
    ...(sink.command && { command: Arr.modifyNonEmptyHead(sink.command, program) }),
  }))
  return { ...config, lanes, alerts, loop }
})

const read = Effect.fnUntraced(function* (path: string) {
  const text = yield* Effect.mapError(Input.fromFile(path), (error) => invalid(error.guidance))
  const input = yield* Either.mapLeft(JsonText.parse(text), ({ message }) =>
    invalid(`${path} is not valid JSON: ${message}`),
  )
  const repeated = JsonText.repeatedKey(text)
  if (repeated !== undefined) yield* Effect.logWarning(`${path}: ${repeated}`)
  return yield* decode(input, path, Path.dirname(path))
})

// The configuration names programs to run, so the working folder is never searched for one.
const load = Effect.fnUntraced(function* (source: string | ConfigInput | undefined) {
  const host = yield* Host
  const named = source ?? (host.env.LANEKEEPER_CONFIG || undefined)
  // The error for a missing file would quote this JSON, and any key in it.
  if (typeof named === "string" && named.trimStart().startsWith("{")) {
    return yield* invalid("--config and LANEKEEPER_CONFIG take the path of a file, not JSON.")
  }
  if (typeof named === "string") return yield* read(Places.expand(host, named))
  if (named !== undefined) return yield* decode(named, "config", host.cwd)
  const usual = Places.usualConfig(host)
  const fs = yield* FileSystem
  // If the file cannot even be looked for, reading it gives the error that names the cause.
  const exists = yield* Effect.orElseSucceed(fs.exists(usual), () => true)
  return yield* exists ? read(usual) : decode({}, usual, host.cwd)
})

export class Config extends Context.Tag("lanekeeper/Config")<Config, typeof Settings.Type>() {
  /** Reads the given file or value, or else `LANEKEEPER_CONFIG`, or else the usual file. */
  static readonly layerWith = (
    source?: string | ConfigInput,
  ): Layer.Layer<Config, InvalidInput, Host | FileSystem> => Layer.effect(Config, load(source))

  static readonly layer: Layer.Layer<Config, InvalidInput, Host | FileSystem> = Config.layerWith()
}
