// Starts the binary's bundle from V8's code cache, because compiling the bundle takes longer than
// most commands do. This file loads no Effect.
import { accessSync, constants, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs"
import * as Path from "node:path"
import { Script } from "node:vm"
import { orUndefined } from "../core/Try.js"

const filename = Path.join(__dirname, "cli.cjs")
const cache = Path.join(__dirname, `cli-${BUNDLE_HASH}-${process.arch}-${process.version}.cache`)

const cachedData = orUndefined(() => readFileSync(cache))
const script = new Script(readFileSync(filename, "latin1"), {
  filename,
  ...(cachedData && { cachedData }),
})

// The cache is saved at the exit, when it also holds the functions that the command called.
const save = () => {
  const draft = `${cache}.${process.pid}`
  orUndefined(() => {
    accessSync(__dirname, constants.W_OK)
    writeFileSync(draft, script.createCachedData(), { flush: true })
    renameSync(draft, cache)
  })
  orUndefined(() => rmSync(draft))
}
if (cachedData === undefined || process.env.LANEKEEPER_TRAIN_CACHE) process.once("exit", save)

script.runInThisContext()(require, filename)
