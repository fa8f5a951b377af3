// A publish that is killed, or runs out of disk, and the one after it.
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { expect, it, onTestFinished } from "vitest"
import { makeSite, publishedSite } from "../../support/GitSite.js"
import { isRunning, until } from "../../support/World.js"

const publish = ["wiki", "publish", "docs", "--out", "wiki", "--lane", "extract"]

/** A line of shell that, the first time, writes its pid to `stuck` and hangs. */
const hangOnce = (site) => {
  const file = `'${site.path("stuck")}'`
  return `[ -e ${file} ] || { echo $$ > ${file}; exec /bin/sleep 600; }`
}

const pidIn = async (site, name) => {
  await until(() => site.exists(name) && site.read(name).endsWith("\n"))
  const pid = Number(site.read(name))
  onTestFinished(() => void (isRunning(pid) && process.kill(pid, "SIGKILL")))
  return pid
}

const groupOf = (pid) =>
  Number(Fs.readFileSync(`/proc/${pid}/stat`, "latin1").split(") ")[1].split(" ")[2])

/** Publishes until something hangs. A power cut ends git as abruptly as it ends us. */
const crash = async (site, how) => {
  const { child, ended } = site.start(publish)
  const stuck = await pidIn(site, "stuck")
  const group = groupOf(stuck)
  if (how === "a power cut") {
    child.kill("SIGSTOP")
    process.kill(-group, "SIGKILL")
  }
  child.kill(how === "a power cut" ? "SIGKILL" : how)
  await ended
  await until(() => !isRunning(stuck))
}

/** A site whose remote has a new version of three files that people wrote. */
const siteWithIncoming = async () => {
  const site = makeSite()
  site.onTheWeb({ "a.md": "old a\n", "b.md": "old b\n", "c.md": "old c\n", "gone.md": "old\n" })
  site.git("wiki", "pull")
  site.onTheWeb({
    "a.md": "new a\n",
    "b.md": "new b\n",
    "c.md": "new c\n",
    "gone.md": null,
    "added.md": "new\n",
  })
  site.change("docs", { "page-01.md": "Changed" })
  return site
}

/** Runs the script each time git checks b.md out. */
const onCheckout = (site, script) => {
  site.hook("smudge", `${script}\nexec /bin/cat`)
  site.write("wiki/.git/info/attributes", "b.md filter=test\n")
  const settings = { smudge: site.path("smudge"), clean: "/bin/cat", required: "true" }
  for (const [key, value] of Object.entries(settings))
    site.git("wiki", "config", `filter.test.${key}`, value)
}

/** Runs the script when git has locked the branch, to move it. */
const onBranchLocked = (site, script) =>
  site.hook(
    "wiki/.git/hooks/reference-transaction",
    `while read -r _ _ ref; do if [ "$1 $ref" = "prepared refs/heads/main" ]; then ${script}; fi; done`,
  )

/** Puts a script in git's place. It is given the line of shell that runs the real one. */
const wrapGit = (site, script) => {
  const git = Fs.realpathSync(site.path("bin/git"))
  Fs.rmSync(site.path("bin/git"))
  site.hook("bin/git", script(`'${git}' "$@"`))
}

const expectRecovery = async (site, status = "") => {
  expect(await site.publish()).toMatchObject({ data: { pushed: true, conflicts: [] } })
  expect([site.read("wiki/c.md"), site.published("page-01.md"), site.status()]).toEqual([
    "new c\n",
    "Changed",
    status,
  ])
  expect(
    [...Fs.readdirSync(site.path("wiki")), ...Fs.readdirSync(site.path("wiki/.git"))].join(),
  ).not.toMatch(/lanekeeper-|\.lock/)
}

it.each(["SIGTERM", "SIGKILL", "a power cut"])(
  "recovers from %s in the middle of the checkout",
  async (how) => {
    const site = await siteWithIncoming()
    onCheckout(site, hangOnce(site))
    await crash(site, how)
    await expectRecovery(site)
  },
)

it("changes no file when one of them cannot be written", async () => {
  const site = await siteWithIncoming()
  onCheckout(
    site,
    `[ -e '${site.path("mended")}' ] || { echo 'No space left on device' >&2; exit 1; }`,
  )
  expect(await site.publish()).toMatchObject({
    reason: "git_failed",
    guidance: expect.stringContaining("No space"),
  })
  expect(site.status()).toBe("")
  site.write("mended", "")
  await expectRecovery(site)
})

it("removes its own locks, and keeps what was edited here and on the remote after the crash", async () => {
  const site = await siteWithIncoming()
  onBranchLocked(site, hangOnce(site))
  await crash(site, "a power cut")
  expect(site.exists("wiki/.git/refs/heads/main.lock")).toBe(true)
  site.change("wiki", { "a.md": "new" })
  site.onTheWeb({ "b.md": "newer b\n" })
  await expectRecovery(site, " M a.md")
  expect([site.read("wiki/a.md"), site.read("wiki/b.md")]).toEqual(["new", "newer b\n"])
})

it("tells an edit made after the crash from the files that it had put in place", async () => {
  const site = await siteWithIncoming()
  // The index learns of the files only after they have been renamed into place.
  wrapGit(
    site,
    (git) => `if [ -e '${site.path("wiki/added.md")}' ]; then ${hangOnce(site)}; fi\nexec ${git}`,
  )
  await crash(site, "SIGKILL")
  site.change("wiki", { "a.md": "new", "added.md": "new\nand mine\n" })
  site.git("wiki", "checkout", "--", "c.md")
  await expectRecovery(site, " M a.md\n M added.md")
  expect([site.read("wiki/a.md"), site.read("wiki/added.md")]).toEqual(["new", "new\nand mine\n"])
})

it.each(["c.md", "gone.md"])(
  "keeps an edit of %s that comes after git has found the way clear",
  async (name) => {
    const site = await siteWithIncoming()
    const edit = `echo Edited > '${site.path("wiki", name)}'`
    wrapGit(site, (git) => `${git} || exit\ncase "$*" in *--dry-run*) ${edit};; esac`)
    expect(await site.publish()).toMatchObject({
      reason: "git_failed",
      guidance: expect.stringContaining(name),
    })
    expect(site.read(`wiki/${name}`)).toBe("Edited\n")
  },
)

it("writes over no ignored file and through no ignored link, but accepts a file that is up to date", async () => {
  const site = await siteWithIncoming()
  site.onTheWeb({ "linked/a.md": "new\n" })
  site.write("wiki/.git/info/exclude", "added.md\nlinked\n")
  site.change("wiki", { "added.md": "Ignored", "c.md": "new c\n" })
  Fs.symlinkSync(site.tmp, site.path("wiki/linked"))
  expect(await site.publish()).toMatchObject({
    reason: "git_failed",
    guidance: expect.stringContaining("added.md"),
  })
  expect(site.read("wiki/added.md")).toBe("Ignored")
  Fs.rmSync(site.path("wiki/added.md"))
  expect(await site.publish()).toMatchObject({
    reason: "git_failed",
    guidance: expect.stringContaining("linked"),
  })
  expect(Fs.readdirSync(site.tmp)).toEqual([])
  Fs.rmSync(site.path("wiki/linked"))
  await expectRecovery(site)
})

it("takes links, modes, and files and folders that trade places from the remote, as git merge does", async () => {
  const site = makeSite()
  site.onTheWeb({ name: "A file", "run.sh": "true" })
  site.git("wiki", "pull")
  const pushFromTheWeb = (files) => {
    site.git("web", "pull")
    site.git("web", "rm", "-r", "name")
    site.change("web", files)
    site.git("web", "add", "--all")
    site.git("web", "commit", "-m", "Rearrange")
    site.git("web", "push")
  }
  const expectUpToDate = async () => {
    expect(await site.publish()).not.toHaveProperty("guidance")
    expect([site.git("wiki", "diff", "origin/main"), site.status()]).toEqual(["", ""])
  }
  site.hook("wiki/.git/hooks/post-merge", `: > '${site.path("merged")}'`)
  Fs.symlinkSync("run.sh", site.path("web/link"))
  Fs.chmodSync(site.path("web/run.sh"), 0o755)
  pushFromTheWeb({ "name/a.md": "Now a folder" })
  await expectUpToDate()
  expect(site.exists("merged")).toBe(true)
  pushFromTheWeb({ name: "A file again" })
  await expectUpToDate()

  site.git("wiki", "config", "merge.verifySignatures", "true")
  site.onTheWeb({ "unsigned.md": "Unsigned" })
  expect([(await site.publish()).reason, site.status()]).toEqual(["git_failed", ""])
})

it("leaves the lock of a person's git, and one that it cannot have made", async () => {
  const site = await publishedSite()
  site.change("docs", { "page-01.md": "Changed" })
  site.hook("wiki/.git/hooks/pre-commit", hangOnce(site))
  await crash(site, "a power cut")
  const lock = site.path("wiki/.git/index.lock")
  const crashedAt = Fs.statSync(site.path("stuck")).mtime

  site.change("docs", { "page-01.md": "Changed again" })
  site.change("wiki", { "page-02.md": "Mine" })
  site.hook("editor", `echo $$ > '${site.path("editing")}'; exec /bin/sleep 600`)
  const env = { ...site.env, GIT_EDITOR: site.path("editor") }
  const person = spawn("git", ["commit", "--all"], { cwd: site.path("wiki"), env, stdio: "ignore" })
  const editor = await pidIn(site, "editing")
  Fs.utimesSync(lock, crashedAt, crashedAt)
  expect(await site.publish()).toMatchObject({
    reason: "git_failed",
    guidance: expect.stringContaining(`${person.pid}`),
  })
  expect(Fs.existsSync(lock)).toBe(true)
  process.kill(editor)
  await once(person, "exit")

  // The lock could belong to a git in another container, which we cannot see.
  const later = new Date(crashedAt.getTime() + 600_000)
  Fs.utimesSync(site.write("wiki/.git/index.lock", ""), later, later)
  expect(await site.publish()).toMatchObject({
    reason: "git_failed",
    guidance: expect.stringContaining("index.lock"),
  })
  expect(Fs.existsSync(lock)).toBe(true)
})

it.each(["SIGTERM", "SIGKILL"])(
  "takes git and all that it started with it on %s",
  async (signal) => {
    const site = makeSite()
    // It ignores SIGTERM, and has a child in a process group of its own.
    const child = `/usr/bin/setsid /bin/sh -c 'echo $$ > "${site.path("child")}"; exec /bin/sleep 600' &`
    site.hook(
      "ssh",
      `trap '' TERM\necho $PPID > '${site.path("git")}'\n${child}\n${hangOnce(site)}`,
    )
    site.git("wiki", "remote", "set-url", "origin", "ssh://localhost/wiki.git")
    Object.assign(site.env, { GIT_SSH: site.path("ssh"), GIT_SSH_VARIANT: "ssh" })

    const { child: lanekeeper } = site.start(publish)
    const pids = [await pidIn(site, "git"), await pidIn(site, "child"), await pidIn(site, "stuck")]
    lanekeeper.kill(signal)
    await expect.poll(() => pids.filter(isRunning), { timeout: 30_000 }).toEqual([])
  },
)

it("leaves a daemon that a finished git call started, such as a credential cache", async () => {
  const site = makeSite()
  site.hook(
    "wiki/.git/hooks/pre-push",
    `/bin/sleep 600 > /dev/null 2>&1 &\necho $! > '${site.path("daemon")}'`,
  )
  expect((await site.cli(publish)).code).toBe(0)
  expect(isRunning(await pidIn(site, "daemon"))).toBe(true)
})
