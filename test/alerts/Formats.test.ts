import { expect, it } from "vitest"
import { byName } from "../../src/alerts/Formats.js"

const hostile = "<!channel> <@U1> @everyone <https://x|y> *bold* ``` [a](b) &lt;"
const alert = {
  event: "broken",
  lane: "codex",
  title: "Signed out",
  host: "hôte",
  guidance: "Sign in.",
  command: "codex login",
  message: hostile,
}
const long = { ...alert, guidance: "é".repeat(5000) }

it("gives Slack text in which no mention or link takes effect", () => {
  const { text, ...flags } = JSON.parse(byName.slack(alert).body)
  expect(text).toMatch(
    /codex is broken: Signed out.*Run: codex login.*&lt;!channel&gt;.*&amp;lt;$/s,
  )
  expect(text).not.toMatch(/[<>]/)
  expect(flags).toMatchObject({ mrkdwn: false, link_names: false })
})

it("gives Discord one code block within its limit, and allows no mention", () => {
  const { content, allowed_mentions } = JSON.parse(byName.discord(alert).body)
  expect(content).toMatch(/^```\n[^`]*@everyone[^`]*\n```$/)
  expect(allowed_mentions).toEqual({ parse: [] })
  expect(
    JSON.parse(byName.discord({ ...alert, guidance: "a".repeat(5000) }).body).content.length,
  ).toBeLessThanOrEqual(2000)
})

it("gives ntfy a body that is no attachment, and a title in ASCII", () => {
  const { headers, body } = byName.ntfy(long)
  expect(Buffer.byteLength(body)).toBeLessThan(4096)
  expect(headers.title).toMatch(/^[ -~]+$/)
})
