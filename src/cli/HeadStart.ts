// The binary's first import, so that it runs before Effect is loaded.
import * as Spawn from "../process/guardian/Spawn.js"

if (process.argv[2] === "exec") Spawn.inAdvance()
