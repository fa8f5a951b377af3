import type { Readable } from "node:stream"

/** Whole lines only. `readline` would also hand over the half that a killed writer leaves. */
export const onLines = (input: Readable, listener: (line: string) => void): void => {
  let unfinished = ""
  input.setEncoding("utf8").on("data", (text: string) => {
    const lines = (unfinished + text).split("\n")
    unfinished = lines.pop() ?? ""
    for (const line of lines) listener(line)
  })
}
