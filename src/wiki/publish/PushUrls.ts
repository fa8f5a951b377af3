// Where a push goes. A remote with several push URLs has a primary, which is the one that we fetch from, and mirrors.
import * as Effect from "effect/Effect"
import type { ResourceFailed } from "../../core/Errors.js"
import type * as Checkout from "./Checkout.js"

export interface Mirror {
  readonly url: string
  /** Its place among the push URLs, from 1. A message cannot quote the URL, which may hold a token. */
  readonly position: number
}

export interface Destinations {
  /** The remote's name, or the primary's URL if there are mirrors. */
  readonly primary: string
  readonly mirrors: ReadonlyArray<Mirror>
}

/** The host and path of a URL, since people often fetch over HTTPS and push over SSH. */
const repositoryOf = (url: string): string =>
  url
    .replace(/^(?:[\w+]+:\/\/)?(?:[^/]*@)?/, "")
    .replace(/:(?:\d+\/|\/)?/, "/")
    .replace(/(?:\.git)?\/*$/, "")

export const of = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  { remote }: Checkout.Upstream,
): Effect.fn.Return<Destinations, ResourceFailed> {
  // This prints nothing for a branch whose remote is given as a URL.
  const listed = yield* checkout.run(["remote", "get-url", "--push", "--all", "--", remote])
  const [first, ...others] = listed.stdout.split("\n").filter(Boolean)
  if (first === undefined || others.length === 0) return { primary: remote, mirrors: [] }

  const urls = [first, ...others]
  const fetchUrl = yield* checkout.text(["remote", "get-url", "--", remote])
  const sameRepository = urls.find((url) => repositoryOf(url) === repositoryOf(fetchUrl))
  const primary = urls.includes(fetchUrl) ? fetchUrl : (sameRepository ?? first)
  const mirrors = urls
    .map((url, index) => ({ url, position: index + 1 }))
    .filter(({ url }) => url !== primary)
  return { primary, mirrors }
})
