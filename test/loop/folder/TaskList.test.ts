import { expect, it } from "vitest"
import * as TaskList from "../../../src/loop/folder/TaskList.js"
import { makeFolder, prd } from "../../support/FolderLoops.js"

const markdown = `# Shop
- [x] Cart
  * [X] Totals
1. [ ] Pay
- [-] Coupons
- [~] Mail
- [x](https://example.com) is a link
\`\`\`md
- [ ] An example
\`\`\`
<!--
- [ ] Put off
-->
+ []\tRefunds
`
const expected =
  "Cart:passed Totals:passed Pay:pending Coupons:skipped Mail:pending Refunds:pending"

const summary = (name, text) =>
  TaskList.parse(name, text)
    .right.stories.map(({ id, title, status }) => `${title || id}:${status}`)
    .join(" ")

it.each([
  ["a.md", markdown, expected],
  ["a.md", markdown.replaceAll("\n", "\r\n"), expected],
  ["a.md", markdown.replaceAll("\n", "\r").replaceAll(" [", "\u00a0["), expected],
  ["a.md", "- [x] `<!--`\n- [!] B\n- [x] `-->`", "`<!--`:passed B:pending `-->`:passed"],
  ["a.md", "```x``` is code\n> - [ ] A\n```\n- [ ] B\n```", "A:pending"],
  ["a.json", '{"project":{},"tasks":[{"title":"A","status":"cancelled"}]}', "A:skipped"],
  ["a.json", prd(true, false), "US-1:passed US-2:pending"],
  ["a", '{"stories":[{"id":1,"priority":2},{"id":2,"priority":"1"}]}', "2:pending 1:pending"],
  ["a.json", '{"tasks":[{"title":"A","status":"done","priority":"high"}]}', "A:passed"],
  ["a.json", '[{"description":"A","passes":false},{"completed":true}]', "A:pending 2:passed"],
])("reads %s, case %#", (name, text, tasks) => {
  expect(summary(name, text)).toBe(tasks)
})

it("names the task whose state it cannot tell", () => {
  const { left } = TaskList.parse("a.json", '{"stories":[{"id":"A","passes":"false"}]}')
  expect(left.message).toMatch(/stories\.0\.passes/)
})

it("reads a file with a byte order mark, and names one in another encoding", async () => {
  const folder = makeFolder({ withGit: false })
  folder.write("prd.json", `\ufeff${prd(true)}`)
  expect((await folder.diagnose(0)).diagnosis).toBe("COMPLETE")
  folder.write("prd.json", Buffer.from(`\ufeff${prd(true)}`, "utf16le"))
  expect((await folder.diagnose(0)).detail).toMatch(/prd\.json is not UTF-8/)
})
