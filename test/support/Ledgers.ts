// Rows as the ledgers of other tools hold them, dated by the hours before `now`.
export const now = "2026-10-10T12:00:00.000Z"

export const ago = (hours) => new Date(Date.parse(now) - hours * 3_600_000).toISOString()

const rowOf = (fields) => (hours, more) => ({
  t: ago(hours),
  provider: "codex",
  ...fields,
  ...more,
})

export const answered = rowOf({ status: "ok", out: 120 })
export const crashed = rowOf({ status: 1, out: 0, stderrTail: "2 checks did not pass" })
export const noDistro = rowOf({
  out: 0,
  launched: false,
  status: "3",
  stderrTail: "WSL ディストリが見つかりませんでした",
})
export const signedOut = rowOf({
  status: "1",
  out: 0,
  stderrTail: "unexpected status 401 Unauthorized",
})
export const spent = rowOf({
  status: 1,
  out: 0,
  stderrTail: "You’ve hit your usage limit. Try again in 5 hours.",
})
export const cooling = rowOf({ status: "cooldown", out: 0 })
export const stopped = rowOf({ status: "spec-missing-context", launched: false, out: 0 })
