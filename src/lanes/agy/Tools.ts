// Whether a tool ran. NO_TOOL_CALL cannot say: agy reports it after tool calls too.
import * as HashMap from "effect/HashMap"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Notes from "./Notes.js"
import * as Profile from "./Profile.js"
import * as Transcript from "./Transcript.js"

// agy's exact words: a command that did run can fail with "Permission denied" as well.
const refusal = new RegExp(
  String.raw`^(?:[\w ]{1,60}: ){0,3}(?:tool call denied by pre-tool hook|${Profile.denialReason}|Permission denied for \w+\(.*Matches user-configured deny rule)`,
  "is",
)

/** Whether a tool's error, as text or as `{ message }`, is a refusal by the hook or a deny rule. */
export const isRefusal = (error: unknown): boolean =>
  Predicate.hasProperty(error, "message")
    ? isRefusal(error.message)
    : Predicate.isString(error) && refusal.test(error)

/**
 * `unclear` proves nothing by itself, and needs the stream or the hook to show the call refused. `idle` ended well
 * with no output, as a call that agy denied by itself does.
 */
const outcomeOf = ({
  status,
  error,
  content,
  exit_code,
}: Transcript.Step): "refused" | "unclear" | "idle" | "ran" => {
  if (exit_code !== undefined) return "ran"
  if (isRefusal(error)) return "refused"
  // The content of a step that went well is the tool's output, which can say anything.
  if (isRefusal(content)) return status === "ERROR" ? "refused" : "unclear"
  if (error || content) return "ran"
  return status === "ERROR" ? "unclear" : "idle"
}

/**
 * The number of tool calls, provided that every one is shown refused. Three witnesses are heard: the stream,
 * the transcript and our hook. Each can miss a call, and none may contradict.
 */
export const refusedCalls = (
  notes: Notes.Notes,
  steps: ReadonlyArray<Transcript.Step>,
): Option.Option<number> => {
  const results = steps.filter(Transcript.isToolResult).map(outcomeOf)
  const count = (outcome: (typeof results)[number]) =>
    results.filter((its) => its === outcome).length
  const requested = steps.reduce((sum, step) => sum + (step.tool_calls?.length ?? 0), 0)
  const autoDenied = notes.result?.autoDenied ?? 0

  const attempted = Math.max(HashMap.size(notes.tools), requested, results.length)
  const refused = Math.max(
    Math.max(Notes.countTools(notes, "refused"), count("refused")) + autoDenied,
    notes.hookDenials,
  )
  const contradicted =
    count("ran") > 0 ||
    Math.max(Notes.countTools(notes, "done"), count("idle")) > autoDenied ||
    // The hook's count may be of other calls, so it cannot speak for one that the turn left running.
    (notes.result !== undefined && Notes.countTools(notes, "active") > 0)
  return contradicted || attempted > refused ? Option.none() : Option.some(refused)
}
