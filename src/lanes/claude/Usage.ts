// How Claude Code tells what is left of a subscription's quota: on request, and with each run.
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { asObject, type JsonObject } from "../../core/LooseJson.js"
import * as Quota from "../../core/Quota.js"
import { timeOf } from "../../core/TimeText.js"
import type { QuotaQuery } from "../QuotaQuery.js"

const windowNames: Readonly<Record<string, string>> = {
  five_hour: "5h",
  seven_day: "7d",
  seven_day_opus: "7d opus",
  seven_day_sonnet: "7d sonnet",
}

/** `whole` is the `utilization` of a spent window, which differs between the two sources. */
const windowsIn = (byKey: JsonObject, whole: number): ReadonlyArray<Quota.Window> =>
  Record.toEntries(windowNames).flatMap(([key, name]) => {
    const { utilization, resets_at, resetsAt } = asObject(byKey[key])
    if (typeof utilization !== "number") return []
    const reset = typeof resetsAt === "number" ? resetsAt * 1000 : timeOf(resets_at)
    return [Quota.makeWindow(name, 1 - utilization / whole, reset)]
  })

/** Reads the `rate_limit_info` of a run's `rate_limit_event`. */
export const fromEvent = (info: unknown): Quota.Reading => {
  const { unifiedWindows, isUsingOverage } = asObject(info)
  return { windows: windowsIn(asObject(unifiedWindows), 1), overage: isUsingOverage === true }
}

const limits: NonNullable<QuotaQuery["limits"]> = ({ name }, model) => {
  const [, family] = name.split(" ")
  return family === undefined || (model?.toLowerCase().includes(family) ?? false)
}

const decodeReply = Decode.json(
  Schema.Struct({
    type: Schema.Literal("control_response"),
    response: Schema.Struct({ response: Schema.optional(Schema.Unknown) }),
  }),
)

const read: QuotaQuery["read"] = (line) => {
  const reply = decodeReply(line)
  if (Option.isNone(reply)) return undefined
  const rateLimits = asObject(asObject(reply.value.response.response).rate_limits)
  const windows = windowsIn(rateLimits, 100)
  if (windows.length === 0) return "unknown"
  const isSpent = windows.some((window) => window.remaining === 0 && limits(window, undefined))
  return { windows, overage: isSpent && asObject(rateLimits.extra_usage).is_enabled === true }
}

const request = {
  type: "control_request",
  request_id: "usage",
  request: { subtype: "get_usage", skip_behaviors: true },
}

/** `isolationArgs` are those with which a run loads nothing of the user's. */
export const query = (isolationArgs: ReadonlyArray<string>): QuotaQuery => ({
  args: [
    ...["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"],
    ...isolationArgs,
  ],
  stdin: `${JSON.stringify(request)}\n`,
  keepsStdinOpen: true,
  // With this set, Claude Code does not ask the server.
  env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: undefined },
  read,
  limits,
  comesWithRuns: true,
})
