// Whether a finished run of agy is a tool-less answer. Whatever is not proven is a fault.
import * as Either from "effect/Either"
import * as HashSet from "effect/HashSet"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { Exit } from "../../core/Launch.js"
import * as Failures from "../Failures.js"
import { crashOf, type Fault, toolRan } from "../Fault.js"
import type { Answer, RunState } from "../Lane.js"
import type { Layout } from "./Layout.js"
import * as Notes from "./Notes.js"
import * as Tools from "./Tools.js"
import * as Transcript from "./Transcript.js"

const StopEvent = Schema.parseJson(
  Schema.Struct({
    conversationId: Schema.UUID,
    terminationReason: Schema.String,
    fullyIdle: Schema.Boolean,
    error: Schema.NullOr(Schema.String),
    transcriptPath: Schema.String,
    artifactDirectoryPath: Schema.String,
    workspacePaths: Schema.Array(Schema.String),
  }),
)

const decodeConversation = Decode.json(Schema.Struct({ conversationId: Schema.UUID }))

/** The transcript's path is made here, never taken from the event, which could name any file. */
export const transcriptOf = (notes: Notes.Notes, layout: Layout): Option.Option<string> =>
  Option.map(decodeConversation(notes.stop), ({ conversationId }) =>
    layout.transcript(conversationId),
  )

const fail = (reason: Fault["reason"], detail: string) => Either.left<Fault>({ reason, detail })

/** The conversation of the run's one Stop event, if that event is in order. */
const judgeStop = (notes: Notes.Notes, layout: Layout): Either.Either<string, Fault> => {
  if (notes.stopCount !== 1) {
    return fail(
      "stop_event_count",
      `its Stop hook ran ${notes.stopCount} times, where once would prove the run whole`,
    )
  }
  const decoded = Schema.decodeEither(StopEvent)(notes.stop)
  if (Either.isLeft(decoded)) {
    return fail(
      "stop_event_invalid",
      "its Stop event lacks a field or a conversation UUID, or is not JSON",
    )
  }
  const { conversationId, error, workspacePaths, ...stop } = decoded.right
  if (stop.transcriptPath !== layout.transcript(conversationId)) {
    return fail("isolation_unproven", "its Stop event names a transcript that is not this run's")
  }
  if (stop.artifactDirectoryPath !== layout.artifacts(conversationId)) {
    return fail(
      "isolation_unproven",
      "its Stop event names an artifact folder that is not this run's",
    )
  }
  if (workspacePaths.length > 1 || workspacePaths.some((path) => path !== layout.workspace)) {
    return fail("isolation_unproven", "its Stop event names a workspace besides the empty one")
  }
  if (error) return Either.left(Failures.classify(error) ?? { reason: "agent_error" })
  if (stop.terminationReason !== "NO_TOOL_CALL")
    return fail("termination_reason", "its turn did not end in an answer")
  if (!stop.fullyIdle) return fail("stop_event_invalid", "it stopped with work still running")
  return Either.right(conversationId)
}

const judgeTranscript = (
  notes: Notes.Notes,
  conversation: string,
  steps: ReadonlyArray<Transcript.Step> | undefined,
): Either.Either<string, Fault> => {
  if (steps === undefined)
    return fail("transcript_unreadable", "its transcript is missing or damaged")
  const done = steps.filter((step) => step.status === "DONE")
  const named = done
    .flatMap((step) => [step.conversationId, step.conversation_id])
    .filter(Predicate.isNotUndefined)
  if ([...named, ...HashSet.values(notes.conversations)].some((id) => id !== conversation)) {
    return fail("conversation_mismatch", "its records mix in another conversation")
  }
  const last = done.findLast(Transcript.isResponse)
  // Words that come with a tool call announce the call; they are not the answer.
  if (last === undefined || last.tool_calls?.length)
    return fail("no_done_response", "it finished no response")
  const text = Predicate.isString(last.content) ? last.content.trimEnd() : ""
  if (text === "") return fail("empty_output", "its response is empty")
  return notes.printed ? Either.right(text) : fail("empty_output", "nothing reached its stdout")
}

export interface Case {
  readonly notes: Notes.Notes
  readonly runState: RunState
  readonly layout: Layout
  readonly exit: Exit | undefined
  readonly transcript: string | undefined
}

export const judge = ({
  notes,
  runState,
  layout,
  exit,
  transcript,
}: Case): Either.Either<Answer, Fault> => {
  const steps = Option.getOrUndefined(
    Option.flatMap(Option.fromNullable(transcript), Transcript.parse),
  )
  const refused = Tools.refusedCalls(notes, steps ?? [])
  if (Option.isNone(refused)) return Either.left(toolRan)

  const announced = runState.fault ?? runState.provisionalFault?.fault
  if (announced !== undefined && announced.reason !== "agent_error") return Either.left(announced)

  const answer = Either.flatMap(judgeStop(notes, layout), (conversation) =>
    judgeTranscript(notes, conversation, steps),
  )
  // Trouble in the log was got past if the model began to answer.
  const beforeAnswering = notes.answered ? undefined : notes.logHint
  const hint = notes.printedTimeout ? Notes.innerTimeout : (notes.stderrHint ?? beforeAnswering)
  const failure = crashOf(exit) ?? announced
  if (failure !== undefined) return Either.left(hint ?? failure)
  // Older versions exit 0 without a word when the server fails, and only the log knows why.
  const silent = notes.stopCount === 0 && (!notes.printed || notes.printedTimeout)
  return Either.mapBoth(answer, {
    onLeft: (fault) => (silent ? (hint ?? fault) : fault),
    onRight: (text) => ({ text, toolCallsDenied: refused.value, usage: notes.result?.usage }),
  })
}
