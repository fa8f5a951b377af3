import { constants, open } from "node:fs"
import { Socket } from "node:net"
import { promisify } from "node:util"
import { FileSystem } from "@effect/platform/FileSystem"
import * as NodeStream from "@effect/platform-node/NodeStream"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Files from "../core/Files.js"
import * as Input from "../core/Input.js"
import type { Site, TokenFile } from "../lanes/Lane.js"
import * as EventLoop from "../process/EventLoop.js"

/** `keyring_unavailable` says only that the file has no credential. The account may still live in the keyring. */
export type Status = "ok" | "keyring_unavailable" | "auth_check_timeout" | "auth_check_error"

const limit = "2 seconds"

// Secret managers serve files as pipes. An ordinary read of a silent one would block a thread, and our exit with it.
const readPipe = (path: string) =>
  Effect.acquireUseRelease(
    Effect.tryPromise(async () => {
      const fd = await promisify(open)(path, constants.O_RDONLY | constants.O_NONBLOCK)
      return new Socket({ fd, writable: false })
    }),
    (pipe) =>
      NodeStream.toString(() => pipe, {
        onFailure: Input.unreadable(path),
        maxBytes: Input.maxBytes,
      }),
    (pipe) => Effect.sync(() => pipe.destroy()),
  )

/** Looks for a lasting credential in the lane's token file. The text goes nowhere else. */
export const run = Effect.fn("TokenCheck.run")(
  function* (tokenFile: TokenFile, site: Site) {
    const path = tokenFile.path(site)
    const info = yield* Files.ifPresent((yield* FileSystem).stat(path))
    if (Option.isNone(info)) return false
    const text = info.value.type === "FIFO" ? yield* readPipe(path) : yield* Input.fromFile(path)
    return yield* tokenFile.holdsCredential(text)
  },
  Effect.match({
    onSuccess: (holds): Status => (holds ? "ok" : "keyring_unavailable"),
    onFailure: (): Status => "auth_check_error",
  }),
  Effect.disconnect,
  Effect.raceFirst(Effect.as(EventLoop.sleep(limit), "auth_check_timeout" as const)),
)
