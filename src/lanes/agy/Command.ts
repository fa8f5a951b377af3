// agy's command line, in its two generations.
import * as Option from "effect/Option"
import * as Durations from "../../core/Durations.js"
import { InvalidInput } from "../../core/Errors.js"
import type { Kind } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Version from "../Version.js"
import * as Layout from "./Layout.js"

/** From this version the prompt goes on stdin, slash commands can be turned off, and stdout is a JSON stream. */
export const streams = (version: string): boolean => Version.atLeast(version, "1.1.9")

/** agy cuts a message at about 192,000 bytes and still reports success. */
const stdinLimit = 150_000

/** Linux passes no argument longer than 128 KiB, its closing NUL included. */
export const argumentLimit = 128 * 1024 - 1

export const refuse: Kind["refuse"] = (prompt, version) => {
  const [passed, limit] = streams(version)
    ? [prompt, stdinLimit]
    : [Prompts.asNoCommand(prompt), argumentLimit]
  if (!streams(version) && prompt.includes("\0")) {
    const guidance = `The prompt holds a NUL character, which cannot be passed to agy ${version}. Remove it.`
    return Option.some(new InvalidInput({ reason: "input_unreadable", guidance }))
  }
  return Prompts.refuseOver(limit, passed, `agy ${version}`)
}

export const ask: Kind["ask"] = ({ prompt, version, model, timeout }, folder) => {
  const { log, stops, denials } = Layout.of(folder)
  const follow = { log, stops, denials }
  const flags = [
    "--print-timeout",
    Durations.format(timeout),
    "--log-file",
    log,
    ...(model ? ["--model", model] : []),
  ]
  return streams(version)
    ? {
        args: ["--output-format", "stream-json", "--disable-slash-commands", ...flags],
        stdin: prompt,
        follow,
      }
    : { args: ["-p", Prompts.asNoCommand(prompt), ...flags], stdin: "", follow }
}
