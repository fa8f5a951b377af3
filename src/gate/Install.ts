// Puts the gate into a Claude Code settings file, or takes it out.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import * as JsonText from "../core/JsonText.js"
import { expand } from "../core/Places.js"
import type { Outcome } from "../core/Result.js"
import * as Sh from "../core/Sh.js"
import * as Settings from "./Settings.js"

export type Edited = Outcome<
  {
    readonly settings: string
    readonly installed: boolean
    readonly changed: boolean
    readonly hook: string | null
  },
  Record<never, never>
>

/** By full paths, since a hook's PATH may be short. On Windows too, Claude Code gives the line to Bash. */
export const commandOf = (words: ReadonlyArray<string>, platform: NodeJS.Platform): string =>
  words.map((word) => Sh.word(platform === "win32" ? word.replaceAll("\\", "/") : word)).join(" ")

const decodeSettings = Schema.decodeUnknownEither(Settings.Settings, { propertyOrder: "original" })

const decode = (path: string, text: string) =>
  JsonText.parse(text).pipe(
    Either.flatMap(decodeSettings),
    Either.mapLeft(
      (error) =>
        new InvalidInput({
          reason: "input_unreadable",
          guidance: `${path} is not a Claude Code settings file, and was left as it is: ${error._tag === "InvalidJson" ? error.message : Decode.explain(error)}`,
        }),
    ),
  )

/** With the indent and the line ends that the file has. */
const spell = (settings: Settings.Settings, like: string) =>
  `${JSON.stringify(settings, null, /^[ \t]+(?=")/m.exec(like)?.[0] ?? 2)}\n`.replaceAll(
    "\n",
    like.includes("\r\n") ? "\r\n" : "\n",
  )

const edit = Effect.fnUntraced(function* (file: string | undefined, hook: string | null) {
  const host = yield* Host
  const fs = yield* FileSystem
  const path = expand(
    host,
    file ??
      Path.join(host.env.CLAUDE_CONFIG_DIR || Path.join(host.home, ".claude"), "settings.json"),
  )
  // Settings are often a link into a repository of dotfiles, which must stay one.
  const real = yield* Effect.mapError(Files.ifPresent(fs.realPath(path)), Input.unreadable(path))
  const text = Option.isSome(real) ? yield* Input.fromFile(path) : ""
  const before = yield* decode(path, text)
  const after = hook === null ? Settings.withoutHook(before) : Settings.withHook(before, hook)

  const changed = JSON.stringify(after) !== JSON.stringify(before)
  if (changed) {
    yield* Effect.mapError(
      Files.replace(
        Option.getOrElse(real, () => path),
        spell(after, text),
      ),
      (cause) =>
        new ResourceFailed({
          reason: "write_failed",
          guidance: `Cannot write ${path}: ${Files.describe(cause)}.`,
        }),
    )
  }
  const edited: Edited = {
    lane: null,
    data: { settings: path, installed: hook !== null, changed, hook },
    evidence: {},
  }
  return edited
})

export interface Request {
  readonly settings: string | undefined
  /** The configuration file that the hook is to read. */
  readonly config: string | undefined
  /** Node, and the script that it runs as `lanekeeper`. */
  readonly node: string
  readonly script: string
}

export const install = Effect.fn("Gate.install")(function* ({
  settings,
  config,
  node,
  script,
}: Request) {
  const host = yield* Host
  const entry = yield* Effect.mapError(
    (yield* FileSystem).realPath(script),
    Input.unreadable(script),
  )
  const flags = config === undefined ? [] : ["--config", expand(host, config)]
  return yield* edit(settings, commandOf([node, entry, "gate", ...flags], host.platform))
})

export const uninstall = Effect.fn("Gate.uninstall")((settings: string | undefined) =>
  edit(settings, null),
)
