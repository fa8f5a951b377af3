// The binary's first step, free of Effect. Compiling the bundle takes longer than most commands do, so V8's
// compiled code is kept beside it.
import { accessSync, constants, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs"
import * as Path from "node:path"
import { Script } from "node:vm"
import { orUndefined } from "../core/Try.js"

/** Set by the build. V8 ties a cache to no more than its source's length. */
declare const BUNDLE_HASH: string

const filename = Path.join(__dirname, "cli.cjs")
const cache = Path.join(__dirname, `cli-${BUNDLE_HASH}-${process.arch}-${process.version}.cache`)

const cachedData = orUndefined(() => readFileSync(cache))
const script = new Script(readFileSync(filename, "latin1"), {
  filename,
  ...(cachedData && { cachedData }),
})

// At the exit it also holds the functions that the command called.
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
