import * as Fs from "node:fs"
import { join } from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import * as Files from "../../src/core/Files.js"
import { scratch } from "../support/World.js"

const modeOf = (path) => Fs.statSync(path).mode & 0o777

it.each([0o600, 0o664])(
  "lets nobody else read a draft before it has the file's own mode (%i)",
  async (mode) => {
    const path = join(scratch(), "settings.json")
    Fs.writeFileSync(path, "old")
    Fs.chmodSync(path, mode)
    const drafts = []
    const observed = (fs) => ({
      ...fs,
      writeFile: (draft, ...rest) =>
        Effect.tap(fs.writeFile(draft, ...rest), () => drafts.push(modeOf(draft))),
    })
    await Files.replace(path, "new").pipe(
      Effect.updateService(FileSystem, observed),
      Effect.provide(NodeFileSystem.layer),
      Effect.runPromise,
    )
    expect([drafts, modeOf(path), Fs.readFileSync(path, "utf8")]).toEqual([[0o600], mode, "new"])
  },
)
