// Every command that the README and the guides show gives the output that they show. After a change
// of wording, `npm run test:real -- Guides --update` writes the new output into the pages.
import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { makeReader } from "../support/Guides.js"
import { startReceiver } from "../support/Receiver.js"
import { writesFile } from "../support/ToolCalls.js"

const pages = {
  "README.md": "# Acme\n\nAcme turns logs into charts. Start with [the setup](guide/setup.md).\n",
  "guide/setup.md": "# Setup\n\nInstall Acme with npm, and give it your log folder.\n",
  "guide/charts.md": "# Charts\n\nAfter [the setup](setup.md), choose lines or bars.\n",
}

const answers = [
  ["turns logs", "Introduces Acme, which turns logs into charts."],
  ["with npm", "Explains how to install Acme and point it at the logs."],
  ["lines or bars", "Describes the two kinds of chart."],
  ["export button", '{"kind":"bug"}'],
  ["dark theme", '{"kind":"idea"}'],
  ["three rivers", "The Nile, the Amazon and the Danube."],
]

const model = ({ raw }) => ({ text: answers.find(([words]) => raw.includes(words))?.[1] ?? "OK" })

/** Gives the reader a docs folder, and a local repository in the place of their GitHub wiki. */
const withWiki = async (reader) => {
  for (const [name, content] of Object.entries(pages)) reader.save(`docs/${name}`, content)
  const wiki = reader.path("wiki.git")
  await reader.type(`git init -q --bare -b master ${wiki}`)
  reader.save("~/.gitconfig", `[url "${wiki}"]\ninsteadOf = git@github.com:acme/app.wiki.git\n`)
  return async (file) => (await reader.type(`git -C ${wiki} show master:${file}`)).output
}

it("README", async () => {
  const reader = await makeReader(model)
  const published = await withWiki(reader)
  await reader.follow("README.md", { "lanekeeper run": reader.accounts.revokeAll })
  expect(await published("Index.md")).toContain("Describes the two kinds of chart.")
})

it("getting started", async () => {
  const reader = await makeReader(model)
  await withWiki(reader)
  await reader.follow("docs/guides/getting-started.md")
})

it("publish a wiki from CI", async () => {
  const reader = await makeReader(model)
  const published = await withWiki(reader)
  reader.env.ANTHROPIC_API_KEY = reader.accounts.keyOf("ci")
  await reader.follow("docs/guides/wiki-from-ci.md")
  expect(await published("guide-charts.md")).toContain("[the setup](guide-setup)")
  expect(new Set(reader.billed())).toEqual(new Set(["ci"]))
})

it("get JSON for many prompts", async () => {
  const reader = await makeReader(model)
  await reader.follow("docs/guides/json-answers.md")
})

/** A model that writes a file in its first reply of each conversation, and then says so. */
const writer =
  (fileOf) =>
  ({ body, raw }) => {
    const [folder, name] = fileOf(raw)
    const hasWritten = body.messages.some(({ role }) => role === "assistant")
    return hasWritten ? { text: `I added ${name}.` } : writesFile("claude", folder, name)
  }

it("delegate with a fallback", async () => {
  const claude = writer(() => [reader.cwd, "CHANGELOG.md"])
  const reader = await makeReader((request) =>
    request.path.includes("codex") ? { failure: "usage_limit" } : claude(request),
  )
  await reader.follow("docs/guides/delegate.md")
})

it("two accounts", async () => {
  const reader = await makeReader(model, { agents: ["codex", "opencode"] })
  reader.env.DEEPSEEK_API_KEY = reader.accounts.keyOf("deepseek")
  await reader.follow("docs/guides/two-accounts.md", {
    "lanekeeper preflight --lane work --deep": () =>
      reader.signIn("work", { file: "home/codex-work/auth.json" }),
  })
  expect(reader.billed()).toEqual(["work", "deepseek"])
})

it("quota and alerts", async () => {
  const reader = await makeReader(model)
  const receiver = await startReceiver()
  reader.swaps.push(["https://ntfy.sh", receiver.origin])
  reader.accounts.quota.usedOfWeek = 85
  await reader.follow("docs/guides/quota-and-alerts.md")
  expect(receiver.posts.map(({ body }) => body).join("\n")).toMatch(/codex.*15%/s)
})

it("watch a loop", async () => {
  let reply = () => ({ failure: "usage_limit" })
  const reader = await makeReader((request) => reply(request), { agents: ["claude"] })
  reader.save(
    "TASKS.md",
    "# Shop\n- [x] Add a README\n- [ ] Add a licence\n- [ ] Add a changelog\n",
  )
  await reader.type('claude -p "Do the next task in TASKS.md" > loop.log 2>&1')
  reply = writer((raw) => [reader.cwd, raw.includes("a licence") ? "LICENSE" : "CHANGELOG.md"])
  await reader.type("lanekeeper init")
  await reader.follow("docs/guides/watch-a-loop.md")
  expect(Fs.readFileSync("examples/loop.sh", "utf8")).toContain(reader.read("app/loop.sh"))
})

it("the library", async () => {
  const reader = await makeReader(model)
  await reader.follow("docs/guides/library.md", { "node summary": reader.accounts.revokeAll })
})
