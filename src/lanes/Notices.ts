// Google's servers send some refusals and notices as if the model had said them. This tells such a
// notice from an answer, even from one that discusses it. Gateways pass these on to any CLI.
// The gate bundles this file, so it must not import Effect.
import * as Failures from "./Failures.js"
import type { Fault } from "./Fault.js"

/** These only mark a notice. Its cause comes from the table in `Failures`. */
const firstSentences = [
  /This (?:version of (?:Antigravity|Gemini)[\w ]{0,20}|client) is no longer supported(?: for Gemini[\w ]{1,40})?/,
  /Your current version of (?:Antigravity|Gemini)[\w ]{0,20} is out of date/,
  /(?:Gemini|Claude|GPT)[\w .()-]{1,40} is (?:not available on this version|no longer available(?=\. Please))/,
  /This service has been disabled in this account[\w ]{0,60}/,
  /The prompt could not be submitted/,
  /This request was blocked by Gemini['’]s filters/,
]

const firstSentence = new RegExp(
  String.raw`^\W{0,4}(?:${firstSentences.map(({ source }) => source).join("|")})(?:[.!]\s*|$)`,
)

/** A notice goes on only with advice. An answer that discusses one explains it instead. */
const advice =
  /^(?:Please|Try|Run|Up(?:date|grade)|Switch|Download|Visit|Learn more|To continue|If you (?:think|believe)|You can|They can|The prompt contains)\b/

const maxLength = 1000

const isNotice = (text: string): boolean => {
  const opening = text.length <= maxLength && !/^["'“‘`>]/.test(text) && firstSentence.exec(text)
  if (!opening) return false
  const sentences = text.slice(opening[0].length).split(/(?<=[.!])\s+/)
  return sentences.every((sentence) => sentence === "" || advice.test(sentence))
}

/** A filter can strike in the middle of an answer. A colon or a quotation mark shows a quotation. */
const noticeAfterHalfAnswer =
  /(?<![:"'“‘`>]\s{0,4})This request was blocked by Gemini['’]s filters\. They can [^"”`]*$/

export interface Notice {
  readonly text: string
  readonly fault: Fault
}

/** The notice that stands in place of an answer, if one does. */
export const find = (answer: string): Notice | undefined => {
  const whole = answer.trim()
  const text = noticeAfterHalfAnswer.exec(whole.slice(-maxLength))?.[0] ?? whole
  const fault = isNotice(text) ? Failures.classify(text) : undefined
  return fault && { text, fault }
}
