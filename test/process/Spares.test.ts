import { expect, it } from "vitest"
import { isRunning, makeWorld } from "../support/World.js"

it("gives a batch's next page a guardian that started during the last, and leaves none", async () => {
  const world = makeWorld()
  // Each page waits until its supervisor has a second guardian, and notes its own and both.
  const script = `grep -q Topic || exec echo OK
    boss=$(cut -d' ' -f4 /proc/$PPID/stat)
    until set -- $(cat /proc/$boss/task/*/children); test $# = 2; do sleep 0.05; done
    echo $PPID $@ >>"$ROOT/guardians"; echo Done.`
  world.scripts({ slow: script }, { concurrency: 1 })
  world.pages(2)
  expect(await world.json(["wiki", "sync", "docs", "--out", "wiki", "--strict"])).toMatchObject({
    code: 0,
  })

  const [first, second] = world
    .read("guardians")
    .split("\n", 2)
    .map((line) => line.split(" "))
  expect(first).toEqual([first[0], first[0], second[0]])
  expect(second.filter(isRunning)).toEqual([])
  world.expectClean()
})
