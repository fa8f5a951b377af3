import * as Fs from "node:fs"
import { join } from "node:path"
import { checkout } from "./Consumer.js"

const pages = Fs.readdirSync(join(checkout, "docs"), { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`)

/** The text of each page of the manual, by its path in the checkout. */
export const manual = Object.fromEntries(
  ["README.md", ...pages].map((page) => [page, Fs.readFileSync(join(checkout, page), "utf8")]),
)
