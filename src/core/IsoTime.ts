// Reads and writes ISO times. The gate bundles this file, so it uses no Effect.

// `Date.parse` alone would read "7" as a day in 2001.
const isoDay = /^\d{4}-\d\d-\d\d/

/** The epoch milliseconds of an ISO time, or `undefined` for anything else. */
export const timeOf = (value: unknown): number | undefined => {
  const time = typeof value === "string" && isoDay.test(value) ? Date.parse(value) : Number.NaN
  return Number.isNaN(time) ? undefined : time
}

export const iso = (millis: number): string => new Date(millis).toISOString()
