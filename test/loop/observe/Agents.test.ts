import * as Either from "effect/Either"
import { describe, expect, it } from "vitest"
import * as Agents from "../../../src/loop/observe/Agents.js"

describe("a loop's agents", () => {
  const agents = (found, folder = {}, uid = 1000) =>
    Agents.agentsByLoop({ processes: [], hidden: [], ...found }, "/root", uid)("a", folder)

  it.each([
    ["pi --prompt x", [], 1],
    ["node /usr/bin/lanekeeper exec -- codex", [], 1],
    ["node /usr/bin/lanekeeper delegate task", [], 1],
    ["node /app/bin/lanekeeper.js loop watch", [], 0],
    ["git status", ["LANEKEEPER_ONLOOKER=1"], 0],
  ])("%s %j counts as %i", (line, environ, count) => {
    const processes = [{ pid: -1, name: "x", cwd: "/root/a/src", argv: line.split(" "), environ }]
    expect(agents({ processes }).right).toHaveLength(count)
  })

  it("are unknown when they could be among the processes that are closed to us", () => {
    const hidden = [{ pid: 9, uid: 1000 }]
    expect(agents({ hidden }, { owner: 1000 })).toEqual(Either.right([]))
    expect(agents({ hidden }, { owner: 1000, pid: 9 }).left.message).toMatch(/process 9/)
    expect(agents({}, { owner: 1001 }).left.message).toMatch(/run this as that user/)
  })
})
