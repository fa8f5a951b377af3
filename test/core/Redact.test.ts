import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import * as Redact from "../../src/core/Redact.js"

it.each([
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
