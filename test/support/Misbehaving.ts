import * as Fs from "node:fs"
import { onTestFinished } from "vitest"
import { stage } from "../../fixtures/misbehaving/stage.js"
import { scratch } from "./World.js"

/** A misbehaving child, which is ended with the test whatever the product did. */
export const misbehaving = (deed, options) => {
  const folder = scratch()
  Fs.chmodSync(folder, 0o777)
  const child = stage(folder, deed, options)
  onTestFinished(child.strike)
  return child
}

export const PATH = "/usr/bin:/bin"
