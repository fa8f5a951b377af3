// The `[LANE-REPAIR]` lines of a final answer.

export interface Claim {
  readonly lane: string
  readonly repaired: boolean
}

export const tag = "[LANE-REPAIR]"

const claim =
  /^(?:(?:[-+•・]|\d{1,3}[.)]) ?)?\[LANE-REPAIR\] ?([^:]{1,80}): ?(?:(repaired|修復済み)(?![\p{L}\p{N}])|(?:unrepairable|修復不可)[ ,、。:-]{0,3}(?:tried|試行) ?:)(.*)/iu

/** Punctuation says nothing, and neither does the template's own `<what …>`. */
const saysSomething = (text: string) => /[\p{L}\p{N}]/u.test(text.replace(/<[^<>]*>/g, ""))

/** NFKC turns a full-width colon, space or bracket into the plain one. */
const undecorated = (line: string) =>
  line
    .normalize("NFKC")
    .replace(/[*`]|(?<![\p{L}\p{N}])_{1,3}|_{1,3}(?![\p{L}\p{N}])/gu, "")
    .replace(/\s+/g, " ")
    .trim()

export const inAnswer = (answer: string): ReadonlyArray<Claim> =>
  answer.split("\n").flatMap((line) => {
    const [, lane = "", repaired, what = ""] =
      (line.includes("LANE-REPAIR") && claim.exec(undecorated(line))) || []
    return saysSomething(lane) && saysSomething(what)
      ? [{ lane: lane.trim(), repaired: repaired !== undefined }]
      : []
  })
