#!/usr/bin/env node
// Without a listener, this signal makes Node open a debugger to every user of the machine.
process.on("SIGUSR1", () => {})

const argv = process.argv.slice(2)

// The hook runs at the end of every turn, so it loads nothing of the rest.
if (
  argv[0] === "gate" &&
  !argv.some((word) => ["--install", "--uninstall", "--help", "-h"].includes(word))
) {
  process.exitCode = require("../dist/gate.cjs").main(argv)
} else {
  require("../dist/launch.cjs")
}
