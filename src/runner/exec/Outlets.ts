// Where a supervised command's output goes.
import { fstatSync } from "node:fs"
import type { Writable } from "node:stream"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ResourceFailed } from "../../core/Errors.js"
import { orUndefined } from "../../core/Try.js"
import type { Writer } from "./Relay.js"

const writerOf =
  (name: string, outlet: Writable): Writer<ResourceFailed> =>
  (bytes) =>
    Effect.async((resume) => {
      outlet.write(bytes, (error) => {
        if (!error) return resume(Effect.void)
        // The same error is about to be emitted, which would crash a caller that does not listen.
        if (outlet.listenerCount("error") === 0) outlet.once("error", () => {})
        const guidance = `The command was ended, because its ${name} could not be passed on (${error.message}).`
        resume(new ResourceFailed({ reason: "write_failed", guidance }))
      })
    })

const destinationOf = (outlet: Writable) => {
  const fd = Predicate.hasProperty(outlet, "fd") ? outlet.fd : undefined
  const file = Predicate.isNumber(fd)
    ? orUndefined(() => fstatSync(fd, { bigint: true }))
    : undefined
  return file?.ino ? `${file.dev}:${file.ino}` : outlet
}

export const of = (stdout: Writable = process.stdout, stderr: Writable = process.stderr) => ({
  writers: { stdout: writerOf("stdout", stdout), stderr: writerOf("stderr", stderr) },
  /** As after `2>&1`, or on a terminal. */
  areOne: destinationOf(stdout) === destinationOf(stderr),
})
