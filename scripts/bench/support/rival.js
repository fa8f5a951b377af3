// node rival.js execa|effect COMMAND...: supervises a command as that library's users would, with a
// timeout of 1 s.
const [library, file, ...args] = process.argv.slice(2)

if (library === "execa") {
  const { execa } = await import("execa")
  await execa(file, args, { timeout: 1000, forceKillAfterDelay: 300, reject: false })
} else {
  const [Command, NodeContext, NodeRuntime, Effect] = await Promise.all([
    import("@effect/platform/Command"),
    import("@effect/platform-node/NodeContext"),
    import("@effect/platform-node/NodeRuntime"),
    import("effect/Effect"),
  ])
  Command.make(file, ...args).pipe(
    Command.string,
    Effect.timeoutOption("1 second"),
    Effect.provide(NodeContext.layer),
    NodeRuntime.runMain,
  )
}
