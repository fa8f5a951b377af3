// The sign-in that a lane plans to use, on a machine that exists only as a table of files.
import { Schema } from "effect"
import { expect } from "vitest"
import { LaneSettings } from "../../src/core/Settings.js"

/** A file's value is its text, an object for its JSON, or null for a folder. */
export const plan = (
  kind,
  { env = {}, files = {}, lane = {}, platform = "linux", canReplaceTokenFile = true },
) => {
  const site = {
    host: { env, platform, home: "/u", cwd: "/cwd" },
    settings: Schema.decodeSync(LaneSettings)(lane),
  }
  const toRead = (kind.filesToRead?.(site) ?? []).filter((path) => path in files)
  const textOf = (path) =>
    typeof files[path] === "string" ? files[path] : JSON.stringify(files[path])
  const access = kind.access(site, {
    present: new Set([...kind.credentialPaths(site).filter((path) => path in files), ...toRead]),
    texts: new Map(
      toRead.filter((path) => files[path] !== null).map((path) => [path, textOf(path)]),
    ),
    canReplaceTokenFile: canReplaceTokenFile && kind.tokenFile.path(site) in files,
  })
  const home = kind.home(site, access, "/t")
  const written = (name) => home.entries.find(({ path }) => path === `/t/home/${name}`).content
  return { ...access, env: home.env, linked: Object.values(access.links), written }
}

export const refusalNaming = (setting, reason = "sign_in_unsupported") => ({
  refusal: { reason, guidance: expect.stringContaining(setting) },
  linked: [],
})
