import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import * as Redact from "../../src/core/Redact.js"

it.each([
  [
    "Upgrade (https://example.com/a.b,c), or see https://example.com/d.",
    "Upgrade (<url>), or see <url>.",
  ],
  ["visit https://accounts.google.com/o/oauth2/auth?state=abc now", "visit <url> now"],
  ["signed in as first.last+x@mail.example.co.jp.", "signed in as <email>."],
  ["Authorization: Bearer abc.def", "Authorization: Bearer <secret>"],
  ['{"refresh_token":"short"}', '{"refresh_token":"<secret>"}'],
  ["got ya29.a0AfH6SMB and 1//0gLongToken", "got <secret> and <secret>"],
  ["two\nlines\u001b[31m", "two lines [31m"],
  ["user=bob%40corp.example at accounts.google.com/o/auth?state=abc", "user=<email> at <url>"],
  ["panic: nil map", "panic: nil map"],
])("turns %j into %j", (raw, expected) => expect(Redact.text(raw, [])).toBe(expected))

it("hides a prompt that was quoted, cut or escaped", () => {
  const prompt = "The merger closes on Friday.\nTell nobody about the price."
  const kept = Redact.text(`bad input ${JSON.stringify(prompt).slice(0, 50)}`, [prompt])
  expect(kept).toMatch(/^bad input /)
  expect(kept).not.toMatch(/merger|Friday|nobody/)
})

it("hides a short prompt whose line breaks were escaped", () => {
  const prompt = "pin 4821\nbob pw x9"
  expect(Redact.text(`bad ${JSON.stringify(prompt)}`, [prompt])).toBe('bad "…"')
})

it.prop(
  "keeps the words around a secret and nothing of it",
  [fc.stringMatching(/^[A-Z]{4,30}$/)],
  ([secret]) => {
    expect(Redact.text(`before ${secret} after`, [secret])).toBe("before … after")
  },
  { fastCheck: { seed: 2 } },
)

it.each([
  ["Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic <secret>"],
  [
    'Proxy-Authorization: Digest username="bob", response="6629f"\nretrying',
    "Proxy-Authorization: <secret> retrying",
  ],
  ["authorization=hunter2", "authorization=<secret>"],
  ["Cookie: sid=abc; theme=dark", "Cookie: <secret>"],
  ['{"cookie":"sid=abc; b=c","status":401}', '{"cookie":"<secret>","status":401}'],
  ['{\\"Authorization\\":\\"Token abc\\"}', '{\\"Authorization\\":\\"<secret>\\"}'],
  ["{ 'set-cookie': [ 'sid=abc', 'b=c' ] }", "{ 'set-cookie': <secret>"],
  ["-----BEGIN PRIVATE KEY-----\nMIIE/vQ\n", "<secret>"],
  [
    "authorization failed for npm_config_cache in ASIAN regions",
    "authorization failed for npm_config_cache in ASIAN regions",
  ],
])("masks the header or key in %j", (raw, expected) => expect(Redact.text(raw, [])).toBe(expected))

it.each([
  "ghp_",
  "github_pat_",
  "glpat-",
  "xoxb-",
  "AKIA",
  "ASIA",
  "hf_",
  "npm_",
  "gsk_",
  "xai-",
  "GOCSPX-",
  "sk_live_",
])("masks a token that begins with %s", (prefix) =>
  expect(Redact.text(`refused ${prefix}MADEUP0MADEUP0 today`, [])).toBe("refused <secret> today"),
)

it("leaves nothing of a secret that a pattern matches in part, nor of a URL that a secret matches in part", () => {
  expect(Redact.text("password: ab,cd-ef", ["ab,cd-ef"])).toBe("password: <secret>")
  expect(Redact.text("see https://login.test/?code=7", ["Open https://login.x"])).not.toContain(
    "code",
  )
})

it.prop(
  "hides any 12 characters in a row of a long secret",
  [
    fc.string({ unit: fc.constantFrom(..."абв語文ab"), minLength: 40, maxLength: 200 }),
    fc.nat(20),
    fc.nat(8),
  ],
  ([secret, start, more]) => {
    expect(Redact.text(`( ${secret.slice(start, start + 12 + more)} )`, [secret])).toBe("( … )")
  },
  { fastCheck: { seed: 3 } },
)
