import { expect, it } from "vitest"
import * as Notices from "../../src/lanes/Notices.js"

const outdated =
  "This version of Antigravity is no longer supported. Please update to receive the latest features!"
const filtered =
  "This request was blocked by Gemini's filters. They can occasionally trigger by mistake on safe coding, security, or biology-related queries. Please try rephrasing your prompt."

it.each([
  [`${outdated}\n`, "refused_to_start"],
  [`⚠️ ${outdated}`, "refused_to_start"],
  ["Gemini 3.1 Pro is not available on this version. Please upgrade.", "model_invalid"],
  ["Gemini 3 Pro is no longer available. Please switch to Gemini 3.1 Pro.", "model_invalid"],
  [
    "The prompt could not be submitted. The prompt contains sensitive words that violate Google's [Generative AI Prohibited Use policy](https://policies.google.com/terms/generative-ai/use-policy). Try rephrasing the prompt.",
    "refused",
  ],
  [filtered, "refused"],
  [`${"The scanner reads each file. ".repeat(90)}It then${filtered}`, "refused"],
])("%j is a notice of %s", (answer, reason) => {
  expect(Notices.find(answer)?.fault.reason).toBe(reason)
})

it.each([
  `"${outdated}"`,
  `Old builds print: ${outdated}`,
  `${outdated} That is the text that an old build gets from the server.`,
  `The filter answers with this text:\n${filtered}`,
  "This version of Node is no longer supported. Please upgrade.",
  "Gemini 3 Pro is no longer available.",
  "You've hit your usage limit.",
])("%j is an answer", (answer) => expect(Notices.find(answer)).toBeUndefined())
