// A command that is defined from a schema, run through the guard and the real `@effect/cli`.
import * as NodeContext from "@effect/platform-node/NodeContext"
import { Duration, Effect, Either, FastCheck as fc, Schema } from "effect"
import { expect, it } from "vitest"
import * as App from "../../src/cli/App.js"
import * as Define from "../../src/cli/Define.js"
import * as Guard from "../../src/cli/Guard.js"
import * as Help from "../../src/cli/Help.js"
import * as Field from "../../src/core/Field.js"

const Options = Schema.Struct({
  page: Field.optionalArgument("PAGE", Schema.String, "The page"),
  message: Field.flag("TEXT", Field.Text, "The message"),
  lane: Field.lanes,
  exclude: Field.repeatedFlag("GLOB", "What to leave out"),
  idleTimeout: Field.positiveDuration("How long to wait"),
  pages: Field.count("How many"),
  dryRun: Field.toggle("Change nothing", "n"),
  push: Field.offToggle("stop after the commit"),
  cwd: Schema.optional(Field.Text),
})

/**
 * The options that the command's handler gets for these words, or the guidance of their refusal.
 */
const parse = async (...words) => {
  let decoded = {}
  const command = Define.custom({
    name: "try",
    summary: "Try it",
    example: "lanekeeper try",
    options: Options,
    handler: ({ decode }) =>
      Either.map(decode(Options), (options) => {
        decoded = options
        return 0
      }),
  })
  const tree = Define.group("lanekeeper", [command])
  return await App.execute(tree, Guard.split(tree.infos, ["try", ...words]), "0.0.0").pipe(
    Effect.match({ onSuccess: () => decoded, onFailure: ({ guidance }) => guidance }),
    Effect.provide(NodeContext.layer),
    Effect.runPromise,
  )
}

it("gives each field its flag and its type", async () => {
  const words = "a.md --lane=a --lane b --idle-timeout 1m --pages 3 -n --no-push".split(" ")
  expect(await parse(...words)).toEqual({
    page: "a.md",
    lane: ["a", "b"],
    idleTimeout: Duration.minutes(1),
    pages: 3,
    dryRun: true,
    push: false,
  })
  expect(await parse()).toEqual({ dryRun: false, push: true })
})

it.each([
  [["--idle-timeout", "0"], /^--idle-timeout: must be longer than zero\.$/],
  [["--idle-timeout=-1"], /^--idle-timeout: "-1" is not a duration/],
  [["--pages", "many"], /^--pages: must be a whole number/],
  [["--cwd", "/"], /^Unknown flag --cwd/],
])("names the flag in the error of %j", async (words, guidance) => {
  expect(await parse(...words)).toMatch(guidance)
})

it("takes whatever follows = as the value, and whatever follows -- as the argument", async () => {
  const syntax = fc.constantFrom(
    "-fix: typo",
    "--",
    "--lane",
    "--exclude",
    "--help",
    "-n",
    "a=b",
    "-a\nb",
    "true",
    "try",
  )
  const text = fc
    .oneof(
      syntax,
      fc.string().map((word) => word.trim()),
    )
    .filter(Boolean)
  await fc.assert(
    fc.asyncProperty(text, text, text, text, async (message, lane, exclude, page) => {
      const flags = [`--message=${message}`, "-n", `--lane=${lane}`, `--exclude=${exclude}`]
      const options = await parse(...flags, "--", page)
      expect(options).toEqual({
        message,
        lane: [lane],
        exclude: [exclude],
        page,
        dryRun: true,
        push: true,
      })
    }),
    { seed: 14, numRuns: 200 },
  )
})

it("writes the help from the same fields", () => {
  const definition = { name: "try", summary: "Try it", example: "lanekeeper try", options: Options }
  const help = Help.ofCommand(Define.custom(definition).infos[0])
  expect(help).toContain("Usage: lanekeeper try [PAGE] [flags]")
  expect(help).toMatch(/-n, --dry-run +Change nothing\n +--no-push +Stop after the commit\n/)
  expect(help).toMatch(/--exclude GLOB +What to leave out; may be repeated\n/)
})
