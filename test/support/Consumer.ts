// A caller's own project, in which the built package is installed by a link.
import * as Fs from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

export const checkout = fileURLToPath(new URL("../../", import.meta.url))

/** Makes one in the world, and gives its folder. */
export const makeConsumer = (world) => {
  world.write("app/package.json", '{ "type": "module" }')
  Fs.symlinkSync(join(checkout, "node_modules"), world.path("node_modules"))
  Fs.mkdirSync(world.path("app/node_modules"))
  Fs.symlinkSync(checkout, world.path("app/node_modules/lanekeeper"))
  return world.path("app")
}
