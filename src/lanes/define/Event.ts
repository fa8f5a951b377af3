// The events into which a kind translates its program's output. They are public as `KindEvent`.
import * as Data from "effect/Data"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { Line } from "../../core/ProcessSpec.js"
import type * as Quota from "../../core/Quota.js"
import type { OwnError } from "../ErrorFacts.js"
import { type Fault, unreadableEvent } from "../Fault.js"
import type { Question, Usage } from "../Lane.js"

export type Event = Data.TaggedEnum<{
  /** The program has got past its start-up. No answer counts without this event. */
  Started: object
  /** The program names the model that it uses. */
  UsingModel: { readonly model: string }
  /** The server has said what is left of the account's quota. */
  QuotaRead: { readonly reading: Quota.Reading }
  /** The server has accepted the request. */
  Answering: object
  /** A further response begins. What was said before is no longer the answer, nor complete. */
  StepStarted: object
  /** A response has used this much. A program that gives no total reports each one. */
  Used: { readonly usage: Usage }
  /** The text is the answer so far, or with `more` it is the answer's next piece. */
  Said: { readonly text: string; readonly more?: boolean }
  /** The answer so far was cut at the output limit, and the program asks the model for the rest. */
  Continuing: object
  /**
   * The server has ended a response. With `early`, that response is not whole, although the program
   * may go on to report a success. Only the last of these events counts.
   */
  ResponseEnded: { readonly early?: "truncated" | "refused" | undefined }
  /** The model asked for a tool. */
  ToolCalled: object
  /** A tool call was refused. A call without this event counts as having run. */
  ToolRefused: object
  /** The run cannot be tool-less, or cannot be shown to be. */
  Breached: { readonly fault: Fault }
  /** A request failed, and the program will try again. */
  Retrying: OwnError
  /** The program waits before it tries again. `asked` means that the server set the wait. */
  Pausing: { readonly millis: number; readonly asked: boolean }
  /** The program has to renew its login, which it does silently. A long silence is an outage. */
  Refreshing: object
  /** The server that renews the login is unreachable, so a reported sign-out is that outage. */
  RefreshUnreachable: object
  /** The program printed something that explains the run if it fails for no other known reason. */
  Remarked: { readonly text: string }
  /**
   * The program says more about the error that it retries or fails with, perhaps on another output.
   * With `more`, the text adds to the last such event's.
   */
  Explained: { readonly text: string; readonly more?: boolean }
  /**
   * The run has failed. If the program `retriesRateLimits` and did not retry this one, then it is a
   * lockout whose length the program does not tell.
   */
  Failed: OwnError & { readonly retriesRateLimits?: boolean }
  /** The answer is complete. */
  Finished: { readonly usage?: Usage | undefined }
}>
export const Event = Data.taggedEnum<Event>()

/** Translates one line of a program's output. */
export type Reader = (line: Line, question: Question) => ReadonlyArray<Event>

const decodeType = Decode.json(Schema.Struct({ type: Schema.String }))

/**
 * Translates a stream that has one JSON object on each line. A line that does not fit the schema is
 * ignored, unless its `type` is one of the `toolCallTypes`, because then it might be a tool call.
 */
export const fromJsonLines = <A, I>(
  schema: Schema.Schema<A, I>,
  toolCallTypes: ReadonlyArray<string>,
  translate: (printed: A, question: Question) => ReadonlyArray<Event>,
): ((text: string, question: Question) => ReadonlyArray<Event>) => {
  const decode = Decode.json(schema)
  return (text, question) => {
    const printed = decode(text)
    if (Option.isSome(printed)) return translate(printed.value, question)
    const mayBeCall = Option.exists(decodeType(text), ({ type }) => toolCallTypes.includes(type))
    return mayBeCall ? [Event.Breached({ fault: unreadableEvent })] : []
  }
}
