// Kinds that are written against the member names of release 0.1.0.
import { Effect, Either, Option } from "effect"
import { expect, it } from "vitest"
import { defineKind, KindEvent, Lanekeeper } from "../../src/index.js"
import { PATH } from "../support/Misbehaving.js"
import { makeWorld } from "../support/World.js"

/** Gives the answer or the error of one run, whose program is `sh`. */
const run = (world, kind) => {
  const config = { lanes: { own: { bin: "/bin/sh", env: { PATH } } } }
  const layer = Lanekeeper.layerWith({ env: world.env, kinds: { own: kind }, config })
  return Lanekeeper.pipe(
    Effect.flatMap((lanekeeper) => lanekeeper.run({ lane: "own", prompt: "hi", timeout: "10s" })),
    Effect.merge,
    Effect.provide(layer),
    Effect.runPromise,
  )
}

const noModel = { fault: { reason: "model_invalid" }, patience: "10 millis" }

/** The program prints the path of a file that holds its answer, or else complains on stderr. */
const listener = (path, complaint) => ({
  hear: ({ source, text }) =>
    source === "stdout" ? listener(text, complaint) : listener(path, text),
  signs: {
    alive: true,
    marker: "none",
    fault: undefined,
    doubt: complaint === undefined ? undefined : noModel,
    finished: false,
  },
  exhibits: () => (path === undefined ? [] : [path]),
  judge: (_exit, files) =>
    files.has(path)
      ? Either.right({ text: files.get(path), toolCallsDenied: 0, usage: undefined })
      : Either.left({ reason: complaint === undefined ? "empty_output" : "model_invalid" }),
  lastWords: complaint ?? "",
})

/** Its program gets the variable FOUND, which lists those of the `landmarks` that exist. */
const byHand = (script, landmarks = []) => ({
  program: "sh",
  takes: [],
  provesToolLess: false,
  showsStartUp: false,
  keepsTime: false,
  safePromptBytes: 1000,
  refuse: () => Option.none(),
  landmarks: () => landmarks,
  access: (_site, { present }) => ({
    store: "none",
    links: {},
    env: { FOUND: [...present].join() },
    signIn: { advice: "Sign in." },
  }),
  home: (_site, access, folder) => ({
    entries: [{ _tag: "Folder", path: `${folder}/home` }],
    env: { PATH, ...access.env },
    cwd: `${folder}/home`,
    inspect: () => Option.none(),
  }),
  ask: ({ prompt }) => ({ args: ["-c", script], stdin: prompt, follow: {} }),
  listen: () => listener(),
})

it("runs a kind written by hand, with its landmarks and its exhibits", async () => {
  const world = makeWorld()
  const landmark = world.write("landmark", "")
  const script = 'printf %s "$FOUND" >answer; echo "$PWD/answer"'
  const result = await run(world, byHand(script, [landmark, `${landmark}.missing`]))
  expect(result).toMatchObject({ data: { text: landmark } })
  world.expectClean()
})

it("ends the run of such a kind at its doubt, and reports its last words", async () => {
  const world = makeWorld()
  const result = await run(world, byHand("echo 'no such brain' >&2; sleep 60"))
  expect(result).toMatchObject({
    reason: "model_invalid",
    evidence: { stderr_tail: "no such brain", exit_code: null },
  })
  world.expectClean()
})

it("runs a kind that wraps the result of defineKind", async () => {
  const events = {
    refreshing: () => [KindEvent.Started(), KindEvent.Refreshing()],
    warning: () => [KindEvent.Remarked({ text: "a warning" })],
    answer: () => [KindEvent.Said({ text: "an answer" }), KindEvent.Finished({})],
  }
  const base = defineKind({
    program: "sh",
    args: () => ["-c", "echo refreshing; echo warning; echo answer"],
    login: {
      keys: [],
      command: "sh",
      stored: { file: "login.json", holdsCredential: () => Option.some(true) },
    },
    read: ({ text }) => events[text](),
  })
  const seen = { landmarks: [], doubts: [], lastWords: [] }
  const shouting = (inner) => ({
    ...inner,
    hear: (line) => {
      const next = inner.hear(line)
      seen.doubts.push(next.signs.doubt?.fault.reason)
      seen.lastWords.push(next.lastWords)
      return shouting(next)
    },
    judge: (exit, files) =>
      Either.map(inner.judge(exit, files), (answer) => ({
        ...answer,
        text: answer.text.toUpperCase(),
      })),
  })
  const wrapped = {
    ...base,
    landmarks: (site) => {
      seen.landmarks = base.landmarks(site)
      return seen.landmarks
    },
    listen: (question, folder) => shouting(base.listen(question, folder)),
  }

  const world = makeWorld()
  expect(await run(world, wrapped)).toMatchObject({ data: { text: "AN ANSWER" } })
  expect(seen).toEqual({
    landmarks: expect.arrayContaining([`${world.env.HOME}/login.json`]),
    doubts: ["network", "network", undefined],
    lastWords: ["", "a warning", "a warning"],
  })
  world.expectClean()
})

it("runs a kind whose members are inherited and use `this`", async () => {
  const inherited = Object.create({
    ...byHand('echo own >answer; echo "$PWD/answer"'),
    listen() {
      return this.start
    },
  })
  inherited.start = listener()
  expect(await run(makeWorld(), inherited)).toMatchObject({ data: { text: "own\n" } })
})
