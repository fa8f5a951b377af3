// Adds the gate to a Claude Code settings file, or removes it, and leaves all else in the file as
// it is. The hook itself does not load this module, so it may use Effect.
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
import { asString } from "../core/LooseJson.js"
import { expand, type User } from "../core/Places.js"
import type { Outcome } from "../core/Result.js"
import * as Sh from "../core/Sh.js"
import * as CommandLine from "./CommandLine.js"

const AnyKeys = Schema.Record({ key: Schema.String, value: Schema.Unknown })

const Hook = AnyKeys
type Hook = typeof Hook.Type

const HookGroup = Schema.Struct({ hooks: Schema.optional(Schema.Array(Hook)) }, AnyKeys)
type HookGroup = typeof HookGroup.Type

const HooksByEvent = Schema.Struct({ Stop: Schema.optional(Schema.Array(HookGroup)) }, AnyKeys)

const Settings = Schema.Struct({ hooks: Schema.optional(HooksByEvent) }, AnyKeys).annotations({
  identifier: "an object of settings",
})
type Settings = typeof Settings.Type

/** Whether a hook runs the gate, in any spelling. A line that also runs more is the user's own. */
const isGate = (hook: Hook): boolean => {
  const [first, ...others] = CommandLine.parse(asString(hook.command))
  return others.length === 0 && first?.program === "lanekeeper" && first.args[0] === "gate"
}

const stopGroups = (settings: Settings): ReadonlyArray<HookGroup> => settings.hooks?.Stop ?? []

const findGate = (groups: ReadonlyArray<HookGroup>): Hook | undefined =>
  groups.flatMap(({ hooks = [] }) => hooks).find(isGate)

/** Replaces each hook that runs the gate. A group that this leaves empty is dropped. */
const replaceGates = (
  groups: ReadonlyArray<HookGroup>,
  replace: (gate: Hook) => ReadonlyArray<Hook>,
): ReadonlyArray<HookGroup> =>
  groups.flatMap((group): ReadonlyArray<HookGroup> => {
    if (!group.hooks?.some(isGate)) return [group]
    const hooks = group.hooks.flatMap((hook) => (isGate(hook) ? replace(hook) : [hook]))
    return hooks.length > 0 ? [{ ...group, hooks }] : []
  })

/** If the gate is there already, its first hook takes the command, and any others are dropped. */
export const withHook = (settings: Settings, command: string): Settings => {
  const groups = stopGroups(settings)
  const existing = findGate(groups)
  const keepFirst = (gate: Hook) => (gate === existing ? [{ ...gate, command }] : [])
  const Stop =
    existing === undefined
      ? [...groups, { hooks: [{ type: "command", command }] }]
      : replaceGates(groups, keepFirst)
  return { ...settings, hooks: { ...settings.hooks, Stop } }
}

/** A key that this leaves empty is set to `undefined`, which `JSON.stringify` omits. */
export const withoutHook = (settings: Settings): Settings => {
  const groups = stopGroups(settings)
  if (findGate(groups) === undefined) return settings
  const remaining = replaceGates(groups, () => [])
  const hooks = { ...settings.hooks, Stop: remaining.length > 0 ? remaining : undefined }
  const hasHooks = Object.values(hooks).some((value) => value !== undefined)
  return { ...settings, hooks: hasHooks ? hooks : undefined }
}

/** Quotes the words for Bash, to which Claude Code gives the line on Windows too. */
export const hookCommand = (words: ReadonlyArray<string>, platform: NodeJS.Platform): string => {
  const portable = platform === "win32" ? words.map((word) => word.replaceAll("\\", "/")) : words
  return portable.map((word) => Sh.word(word)).join(" ")
}

const parseSettings = (path: string, text: string): Either.Either<Settings, InvalidInput> => {
  // The error has no `cause`, because a parse error can quote a key from the file.
  const notSettings = (problem: string) =>
    new InvalidInput({
      reason: "input_unreadable",
      guidance: `${path} is not a Claude Code settings file, and was left as it is: ${problem}`,
    })
  const json = JsonText.parse(text)
  if (Either.isLeft(json)) return Either.left(notSettings(json.left.message))
  const settings = Schema.decodeUnknownEither(Settings)(json.right, { propertyOrder: "original" })
  return Either.mapLeft(settings, (error) => notSettings(Decode.explain(error)))
}

/** Formats the settings with the indent and the line ends of the original text. */
const formatLike = (original: string, settings: Settings): string => {
  const indent = /^[ \t]+(?=")/m.exec(original)?.[0] ?? 2
  const lineEnd = original.includes("\r\n") ? "\r\n" : "\n"
  const text = `${JSON.stringify(settings, null, indent)}\n`
  return text.replaceAll("\n", lineEnd)
}

const usualSettingsFile = ({ env, home }: User): string => {
  const folder = env.CLAUDE_CONFIG_DIR || Path.join(home, ".claude")
  return Path.join(folder, "settings.json")
}

const cannotWrite = (path: string) => (cause: unknown) =>
  new ResourceFailed({
    reason: "write_failed",
    guidance: `Cannot write ${path}: ${Files.describeError(cause)}.`,
    cause,
  })

export type Edited = Outcome<
  {
    /** The path of the settings file. */
    readonly settings: string
    readonly installed: boolean
    readonly changed: boolean
    /** The hook's command line, or null after an uninstall. */
    readonly hook: string | null
  },
  Record<never, never>
>

type EditError = InvalidInput | ResourceFailed

/** Makes `hook` the gate's command line in the file. A `hook` of null removes the gate. */
const setHook = Effect.fnUntraced(function* (
  file: string | undefined,
  hook: string | null,
): Effect.fn.Return<Edited, EditError, Host | FileSystem> {
  const host = yield* Host
  const fs = yield* FileSystem
  const path = expand(host, file ?? usualSettingsFile(host))
  // The file is often a link into a repository of dotfiles, and it must stay a link.
  const realPath = yield* Files.ifPresent(fs.realPath(path)).pipe(
    Effect.mapError(Input.unreadable(path)),
  )
  const text = Option.isSome(realPath) ? yield* Input.fromFile(path) : ""
  const before = yield* parseSettings(path, text)
  const after = hook === null ? withoutHook(before) : withHook(before, hook)

  const changed = JSON.stringify(after) !== JSON.stringify(before)
  if (changed) {
    const target = Option.getOrElse(realPath, () => path)
    yield* Files.replace(target, formatLike(text, after)).pipe(Effect.mapError(cannotWrite(path)))
  }
  const data = { settings: path, installed: hook !== null, changed, hook }
  return { lane: null, data, evidence: {} }
})

export interface Request {
  /** The settings file to edit. The default is the user's own. */
  readonly settings: string | undefined
  /** The configuration file that the hook is to read. */
  readonly config: string | undefined
  /** The path of Node. */
  readonly node: string
  /** The script that Node runs as `lanekeeper`. */
  readonly script: string
}

export const install = Effect.fn("Gate.install")(function* (
  request: Request,
): Effect.fn.Return<Edited, EditError, Host | FileSystem> {
  const { settings, config, node, script } = request
  const host = yield* Host
  const fs = yield* FileSystem
  // The command has only full paths, because a hook's PATH may be short.
  const realScript = yield* Effect.mapError(fs.realPath(script), Input.unreadable(script))
  const flags = config === undefined ? [] : ["--config", expand(host, config)]
  const command = hookCommand([node, realScript, "gate", ...flags], host.platform)
  return yield* setHook(settings, command)
})

export const uninstall = Effect.fn("Gate.uninstall")(function* (
  settings: string | undefined,
): Effect.fn.Return<Edited, EditError, Host | FileSystem> {
  return yield* setHook(settings, null)
})
