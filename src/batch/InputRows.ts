// Reads and checks the whole input of a batch before anything is launched. The prompts are copied
// to a temporary file, so that the input may be a pipe, or be changed while the batch runs.
import { open, unlink } from "node:fs/promises"
import * as Path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Decode from "../core/Decode.js"
import { InvalidInput, type ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import { parseObject } from "../core/LooseJson.js"
import { safeName } from "../ledger/Untrusted.js"
import * as RunFolders from "../process/RunFolders.js"
import * as LineFile from "./LineFile.js"

export type Id = string | number

/** Its place is that of its prompt in the temporary file. */
export interface Row extends LineFile.Place {
  readonly id: Id
  readonly line: number
  /** It changes with the prompt, and with whatever else shapes the answer. */
  readonly hash: string
}

export interface InputRows {
  /** The rows in their order, by their ids as text. */
  readonly rows: ReadonlyMap<string, Row>
  readonly promptOf: (row: Row) => Effect.Effect<string, ResourceFailed>
}

const form = 'Each line must be one JSON object, such as {"id": "1", "prompt": "…"}.'

/** Gives `undefined` for a blank line, and otherwise the row or what is wrong with it. */
const parse = (
  bytes: Uint8Array,
): Either.Either<{ id: Id; prompt: string } | undefined, string> => {
  const text = Option.getOrUndefined(Decode.utf8(bytes))
  if (text === undefined || text.includes("\0"))
    return Either.left("is not UTF-8 text. Save the file as UTF-8.")
  if (text.trim() === "") return Either.right(undefined)
  if (text.trimStart().startsWith("["))
    return Either.left(`begins a JSON array. ${form} \`jq -c '.[]'\` converts an array.`)
  const object = parseObject(text)
  if (object === undefined) return Either.left(`is not a valid JSON object. ${form}`)
  const { id, prompt } = object
  if (Number.isInteger(id) && !Number.isSafeInteger(id))
    return Either.left('has an "id" that is too large for a number. Put it in quotes.')

  const isId =
    typeof id === "string" ? id.trim() !== "" : typeof id === "number" && Number.isSafeInteger(id)
  if (!isId || (typeof id !== "string" && typeof id !== "number"))
    return Either.left('needs an "id" that is a string or a whole number.')
  if (typeof prompt !== "string" || prompt.trim() === "")
    return Either.left('needs a "prompt" that is a string, and not empty.')
  return Either.right({ id, prompt })
}

/** The file has no name once it is open, so it is gone with this process however that ends. */
const openUnnamed = async (folder: string) => {
  const path = Path.join(folder, Files.draftName())
  const file = await open(path, "wx+", 0o600)
  await unlink(path)
  return file
}

/**
 * Without a `file`, it reads stdin. `shaping` is a text that stands for the options on which every
 * answer depends.
 */
export const read = Effect.fn("InputRows.read")(function* (
  file: string | undefined,
  shaping: string,
): Effect.fn.Return<InputRows, InvalidInput | ResourceFailed, Host | Scope.Scope> {
  const path = file ?? "stdin"
  const chunks = file === undefined ? yield* Input.stdin("IN") : Input.bytesOf(file)
  const host = yield* Host
  const inTemp = <A>(work: () => Promise<A>) =>
    Effect.tryPromise({ try: work, catch: (cause) => RunFolders.tempUnavailable(host, cause) })
  const copy = yield* Effect.acquireRelease(
    inTemp(() => openUnnamed(host.tmp)),
    (handle) => Effect.promise(() => handle.close()),
  )

  const rows = new Map<string, Row>()
  const salt = Files.sha256(shaping)
  let offset = 0
  const refuse = ({ number }: LineFile.Line, problem: string) =>
    new InvalidInput({
      reason: "input_unreadable",
      guidance: `Line ${number} of ${path} ${problem} Nothing was launched.`,
      evidence: { line: number },
    })

  yield* LineFile.forEachChunk(
    path,
    chunks,
    Effect.fnUntraced(function* (lines) {
      const prompts: Array<Buffer> = []
      for (const line of lines) {
        const row = yield* Either.mapLeft(parse(line.bytes), (problem) => refuse(line, problem))
        if (row === undefined) continue
        const key = String(row.id)
        const earlier = rows.get(key)
        if (earlier)
          return yield* refuse(
            line,
            `repeats the id ${JSON.stringify(safeName(key))} of line ${earlier.line}.`,
          )
        const prompt = Buffer.from(row.prompt)
        const hash = Buffer.from(Files.sha256(salt + row.prompt), "hex").toString(
          "base64url",
          0,
          12,
        )
        rows.set(key, { id: row.id, line: line.number, hash, offset, length: prompt.length })
        offset += prompt.length
        prompts.push(prompt)
      }
      yield* inTemp(() => copy.writeFile(Buffer.concat(prompts)))
    }),
  )

  if (rows.size === 0) {
    return yield* new InvalidInput({
      reason: "input_unreadable",
      guidance: `${path} has no rows. ${form}`,
    })
  }
  return {
    rows,
    promptOf: (row) =>
      Effect.map(
        inTemp(() => LineFile.readAt(copy, row)),
        String,
      ),
  }
})
