// The words into which a kind translates its program's output.
import * as Data from "effect/Data"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { Line } from "../../core/Launch.js"
import { type Fault, unreadable } from "../Fault.js"
import type { Question, Usage } from "../Lane.js"

/** The program's own error, never the model's words. `otherwise` is the reason if the failure table has none. */
export interface Complaint {
  readonly text: string
  readonly otherwise?: Fault["reason"] | undefined
}

export type Event = Data.TaggedEnum<{
  /** It has got past its start-up. No answer counts without this. */
  Started: object
  /** The server has taken the request. */
  Answering: object
  /** The answer so far, or with `more` its next piece. */
  Said: { readonly text: string; readonly more?: boolean }
  ToolCalled: object
  /** Each call needs one of these, or it counts as having run. */
  ToolRefused: object
  Breached: { readonly fault: Fault }
  /** A request failed, and it will try again. */
  Retrying: Complaint
  /** The wait before that try. It is `asked` when the server named it. */
  Pausing: { readonly millis: number; readonly asked: boolean }
  /** It has to renew its login, and shows nothing of that. Silence from here on is an outage. */
  Refreshing: object
  /** It could not reach the server that renews its login. What it then calls a sign-out is that outage. */
  RefreshUnreachable: object
  /** It explains a run that fails for no other known reason. */
  Remarked: { readonly text: string }
  /** With `retriesRateLimits`, a rate limit that it never retried is a lockout, whose length it does not tell. */
  Failed: Complaint & { readonly retriesRateLimits?: boolean }
  Finished: { readonly usage?: Usage | undefined }
}>
export const Event = Data.taggedEnum<Event>()

export type Reader = (line: Line, question: Question) => ReadonlyArray<Event>

const decodeType = Decode.json(Schema.Struct({ type: Schema.String }))

/** Decodes a stream of JSON events. One of the `vital` types that cannot be read might be the tool call. */
export const ofJson = <A, I>(
  schema: Schema.Schema<A, I>,
  vital: ReadonlyArray<string>,
  read: (event: A, question: Question) => ReadonlyArray<Event>,
) => {
  const decode = Decode.json(schema)
  return (text: string, question: Question): ReadonlyArray<Event> =>
    Option.match(decode(text), {
      onSome: (event) => read(event, question),
      onNone: () =>
        Option.exists(decodeType(text), ({ type }) => vital.includes(type))
          ? [Event.Breached({ fault: unreadable })]
          : [],
    })
}
