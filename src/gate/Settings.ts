// Our hook in Claude Code's settings: pure edits that leave all else as it is.
import * as Schema from "effect/Schema"
import { textOf } from "../ledger/Json.js"
import * as Shell from "./Shell.js"

const Others = Schema.Record({ key: Schema.String, value: Schema.Unknown })
const Group = Schema.Struct({ hooks: Schema.optional(Schema.Array(Others)) }, Others)
const Hooks = Schema.Struct({ Stop: Schema.optional(Schema.Array(Group)) }, Others)

export const Settings = Schema.Struct({ hooks: Schema.optional(Hooks) }, Others).annotations({
  identifier: "an object of settings",
})
export type Settings = typeof Settings.Type

type Group = typeof Group.Type

/** The gate however it is spelled, but not a line of the user's that runs more than the gate. */
const isOurs = ({ command }: typeof Others.Type) => {
  const [only, ...more] = Shell.parse(textOf(command))
  return more.length === 0 && only?.program === "lanekeeper" && only.args[0] === "gate"
}

const groupsOf = (settings: Settings) => settings.hooks?.Stop ?? []

/** Drops our hooks, but for `kept`, which takes a new command. A group that held only ours goes too. */
const sift = (
  groups: ReadonlyArray<Group>,
  kept?: { readonly hook: object; readonly command: string },
) =>
  groups.flatMap((group): ReadonlyArray<Group> => {
    if (!group.hooks?.some(isOurs)) return [group]
    const hooks = group.hooks.flatMap((hook) =>
      hook === kept?.hook ? [{ ...hook, command: kept.command }] : isOurs(hook) ? [] : [hook],
    )
    return hooks.length > 0 ? [{ ...group, hooks }] : []
  })

const firstOfOurs = (settings: Settings) =>
  groupsOf(settings)
    .flatMap(({ hooks = [] }) => hooks)
    .find(isOurs)

export const withHook = (settings: Settings, command: string): Settings => {
  const hook = firstOfOurs(settings)
  const groups = groupsOf(settings)
  const Stop = hook
    ? sift(groups, { hook, command })
    : [...groups, { hooks: [{ type: "command", command }] }]
  return { ...settings, hooks: { ...settings.hooks, Stop } }
}

/** `JSON.stringify` leaves out the keys that this empties. */
export const withoutHook = (settings: Settings): Settings => {
  if (firstOfOurs(settings) === undefined) return settings
  const groups = sift(groupsOf(settings))
  const hooks = { ...settings.hooks, Stop: groups.length > 0 ? groups : undefined }
  return {
    ...settings,
    hooks: Object.values(hooks).some((value) => value !== undefined) ? hooks : undefined,
  }
}
