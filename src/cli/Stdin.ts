import * as NodeStream from "@effect/platform-node/NodeStream"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { usage } from "../core/Errors.js"
import * as Input from "../core/Input.js"

/** An argument, unless it is absent or `-`, which both mean stdin. */
export const unlessDash = (argument: Option.Option<string>) =>
  Option.filter(argument, (word) => word !== "-")

/** All of stdin. A terminal is refused: an unattended caller would wait on it for ever. */
export const text = (argument: string) =>
  Effect.suspend(() =>
    process.stdin.isTTY
      ? usage(`Give ${argument} as an argument, or pipe the text to stdin.`)
      : Input.fromStream(
          "stdin",
          NodeStream.fromReadable(
            () => process.stdin,
            (cause) => cause,
          ),
        ),
  )
