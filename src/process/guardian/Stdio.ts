// Node's pipes are sockets, and on Linux a child cannot open a socket as `/dev/stdin` or `/dev/stderr`, as scripts do.
// So the child gets real pipes, which the guardian joins to the supervisor's sockets.
import { closeSync } from "node:fs"
import { Socket } from "node:net"
import type { Libc } from "./Libc.js"
import type { Start } from "./Protocol.js"

const [stdin, stdout, stderr] = [4, 5, 6]

const join = (from: number, to: number) => {
  const source = new Socket({ fd: from, writable: false })
  const sink = new Socket({ fd: to, readable: false })
  // An error at one end closes the other, so that the child meets the same end of file or broken pipe.
  source.on("error", () => sink.destroy())
  sink.on("error", () => source.destroy()).on("finish", () => sink.destroy())
  source.pipe(sink)
}

/** The child's three descriptors, and what to do once it has them. */
export const open = (libc: Libc | undefined, { sharesStdin, mergesOutput }: Start) => {
  const input = sharesStdin ? undefined : libc?.pipe()
  const output = libc?.pipe()
  const errors = mergesOutput ? undefined : libc?.pipe()
  const out = output?.write ?? stdout
  const descriptors = [input?.read ?? stdin, out, mergesOutput ? out : (errors?.write ?? stderr)]
  return {
    descriptors,
    handOver: () => {
      for (const descriptor of new Set(mergesOutput ? [...descriptors, stderr] : descriptors))
        closeSync(descriptor)
      if (input) join(stdin, input.write)
      if (output) join(output.read, stdout)
      if (errors) join(errors.read, stderr)
    },
  }
}
