// How Codex tells what is left of a ChatGPT account's quota: its app server is asked over stdin.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import * as Quota from "../../core/Quota.js"
import type { QuotaQuery } from "../QuotaQuery.js"

const { maybe } = Decode

const requestId = 2

const messages = [
  { id: 1, method: "initialize", params: { clientInfo: { name: "lanekeeper", version: "1" } } },
  { method: "initialized" },
  { id: requestId, method: "account/rateLimits/read" },
]

const Window = Schema.Struct({
  usedPercent: Schema.Number,
  windowDurationMins: maybe(Schema.Number),
  resetsAt: maybe(Schema.Number),
})

const RateLimits = Schema.Struct({
  primary: maybe(Window),
  secondary: maybe(Window),
  credits: maybe(Schema.Struct({ hasCredits: Schema.Boolean })),
})

const decodeReply = Decode.json(
  Schema.Struct({ id: Schema.Literal(requestId), result: Schema.optional(Schema.Unknown) }),
)
const decodeResult = Schema.decodeUnknownOption(Schema.Struct({ rateLimits: RateLimits }))

/** A window is named by its length, because some accounts have the weekly one in first place. */
const nameOf = (minutes: number | undefined): string => {
  if (minutes === undefined) return "limit"
  const hours = Math.round(minutes / 60)
  if (hours === 0) return `${minutes}m`
  return hours % 24 === 0 ? `${hours / 24}d` : `${hours}h`
}

const toWindow = ({
  usedPercent,
  windowDurationMins,
  resetsAt,
}: typeof Window.Type): Quota.Window =>
  Quota.makeWindow(nameOf(windowDurationMins), 1 - usedPercent / 100, resetsAt && resetsAt * 1000)

const read: QuotaQuery["read"] = (line) => {
  const reply = decodeReply(line)
  if (Option.isNone(reply)) return undefined
  const result = decodeResult(reply.value.result)
  if (Option.isNone(result)) return "unknown"
  const { primary, secondary, credits } = result.value.rateLimits
  const windows = [primary, secondary].filter((window) => window !== undefined).map(toWindow)
  // Past its limit, Codex draws on the account's credits without asking.
  const overage = credits?.hasCredits === true && windows.some(({ remaining }) => remaining === 0)
  return { windows, overage }
}

export const quota: QuotaQuery = {
  args: ["app-server"],
  stdin: messages.map((message) => `${JSON.stringify(message)}\n`).join(""),
  // The server exits at the end of its input, before it has answered.
  keepsStdinOpen: true,
  read,
}
