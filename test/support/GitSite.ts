// Real git, with a bare repository for the remote and a second clone for the web editor.
import { execFileSync } from "node:child_process"
import * as Fs from "node:fs"
import { expect } from "vitest"
import { makeWorld } from "./World.js"

const gitBinary = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim()
export const settings =
  "[init]\ndefaultBranch = main\ntemplateDir =\n[maintenance]\nauto = false\n[receive]\nautogc = false\n"

/** Makes an empty remote, its clone in `wiki`, and two pages. */
export const makeSite = ({ signedIn = true } = {}) => {
  const world = makeWorld({}, { signedIn, env: { GIT_CONFIG_NOSYSTEM: "1" } })
  Fs.symlinkSync(gitBinary, world.path("bin/git"))
  world.write("home/.gitconfig", `${settings}[user]\nname = Test\nemail = test@example.com\n`)
  world.pages(2)
  const git = (folder, ...args) =>
    execFileSync(gitBinary, args, {
      cwd: world.path(folder),
      env: world.env,
      encoding: "utf8",
      stdio: "pipe",
    }).trimEnd()
  git("", "init", "--bare", "remote")
  git("", "clone", "remote", "wiki")

  const options = { docs: world.path("docs"), out: world.path("wiki"), lane: "extract" }
  const change = (folder, files) => {
    for (const [name, edit] of Object.entries(files)) {
      const path = `${folder}/${name}`
      if (edit === null) Fs.rmSync(world.path(path))
      else world.write(path, typeof edit === "function" ? edit(world.read(path)) : edit)
    }
  }
  const commit = (folder, files) => {
    change(folder, files)
    git(folder, "add", "--", ...Object.keys(files))
    git(folder, "commit", "-m", "By hand")
  }
  return {
    ...world,
    git,
    change,
    commit,
    sync: (more = {}) => world.call("wikiSync", { ...options, ...more }),
    publish: (more = {}) => world.call("wikiPublish", { ...options, ...more }),
    published: (name) => git("remote", "show", `main:${name}`),
    tree: () =>
      git("remote", "ls-tree", "-r", "-z", "--name-only", "main").split("\0").slice(0, -1),
    status: () => git("wiki", "status", "--porcelain"),
    hook: (path, script) => Fs.chmodSync(world.write(path, `#!/bin/sh\n${script}\n`), 0o755),
    onTheWeb: (files) => {
      Fs.rmSync(world.path("web"), { recursive: true, force: true })
      git("", "clone", "remote", "web")
      commit("web", files)
      git("web", "push", "origin", "HEAD")
    },
  }
}

export const publishedSite = async (options = {}) => {
  const site = makeSite()
  expect((await site.publish(options)).data.pushed).toBe(true)
  return site
}
