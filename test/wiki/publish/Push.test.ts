// Publishing to a remote with several push URLs.
import { expect, it } from "vitest"
import { publishedSite } from "../../support/GitSite.js"

/** The mirror is listed first, and the primary is spelled otherwise than in the fetch URL. */
const mirroredSite = async () => {
  const site = await publishedSite()
  site.git("", "clone", "--bare", "remote", "mirror")
  for (const url of [site.path("mirror"), `file://${site.path("remote")}/`])
    site.git("wiki", "remote", "set-url", "--add", "--push", "origin", url)
  return site
}

it("brings a mirror up to date with an edit that only the primary has", async () => {
  const site = await mirroredSite()
  site.onTheWeb({ "Home.md": "From the web" })
  site.change("docs", { "new.md": "# New\n" })
  expect(await site.publish()).toMatchObject({ data: { pushed: true } })
  const tips = [site.git("remote", "rev-parse", "main"), site.git("mirror", "rev-parse", "main")]
  expect([...tips, site.git("wiki", "rev-parse", "origin/main")]).toEqual(
    Array(3).fill(site.git("wiki", "rev-parse", "HEAD")),
  )

  site.hook("mirror/hooks/pre-receive", "exit 1")
  site.change("docs", { "newer.md": "# Newer\n" })
  expect(await site.publish()).toMatchObject({
    reason: "push_rejected",
    guidance: expect.stringMatching(/push URL 1/),
  })
  expect(site.tree()).toContain("newer.md")
})

it("pushes nowhere when the primary is purged during the publish", async () => {
  const site = await mirroredSite()
  site.onTheWeb({ "secret.md": "hunter2" })
  site.change("docs", { "new.md": "# New\n" })
  const purge = `git --git-dir='${site.path("remote")}' update-ref refs/heads/main main~`
  site.hook("wiki/.git/hooks/pre-commit", `${purge}; echo 'exit 0' > "$0"`)
  expect(await site.publish()).toMatchObject({ reason: "remote_rewritten" })
  for (const name of ["remote", "mirror"])
    expect(site.git(name, "log", "--patch")).not.toContain("hunter2")
})
