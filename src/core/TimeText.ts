// Reads durations and ISO times as text. The gate bundles this file, so it uses no Effect.

const millisPer: Readonly<Record<string, number>> = {
  d: 86_400_000,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
  ms: 1,
}
const number = String.raw`\d+(?:\.\d+)?`
const term = `(${number})(ms|[dhms])`

const bare = new RegExp(`^${number}$`)
const withUnits = new RegExp(`^(?:${term})+$`)
const terms = new RegExp(term, "g")

export const durationPattern = `${bare.source}|${withUnits.source}`

/** Reads `500ms`, `30s`, `1h30m`, `7d` or bare seconds. */
export const durationMillis = (text: string): number | undefined => {
  const spelled = bare.test(text) ? `${text}s` : text
  if (!withUnits.test(spelled)) return undefined
  let millis = 0
  for (const [, count, unit = ""] of spelled.matchAll(terms))
    millis += Number(count) * (millisPer[unit] ?? 0)
  return Number.isSafeInteger(Math.round(millis)) ? Math.round(millis) : undefined
}

// `Date.parse` alone would read "7" as a day in 2001.
const isoDay = /^\d{4}-\d\d-\d\d/

/** The epoch milliseconds of an ISO time, or `undefined` for anything else. */
export const timeOf = (value: unknown): number | undefined => {
  const time = typeof value === "string" && isoDay.test(value) ? Date.parse(value) : Number.NaN
  return Number.isNaN(time) ? undefined : time
}

export const iso = (millis: number): string => new Date(millis).toISOString()
