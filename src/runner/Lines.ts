// Whole lines from output that arrives in any chunks, in bounded memory.
import { type Line, maxOutputBytes } from "../core/Launch.js"

/** One splitter a run. It keeps each source's unfinished line, so that a character or marker may span chunks. */
export const make = () => {
  const sources = new Map<string, { readonly decoder: InstanceType<typeof TextDecoder>; bytes: number; rest: string }>()
  const lineOf = (source: string) => (text: string) => ({
    source,
    text: text.endsWith("\r") ? text.slice(0, -1) : text,
  })

  return {
    /** The lines that this chunk completes. `undefined` once the source is past the limit. */
    push: (source: string, bytes: Uint8Array): ReadonlyArray<Line> | undefined => {
      const state = sources.get(source) ?? { decoder: new TextDecoder(), bytes: 0, rest: "" }
      sources.set(source, state)
      state.bytes += bytes.length
      if (state.bytes > maxOutputBytes) {
        state.rest = ""
        return undefined
      }
      // Only the new text is searched, which keeps one very long line linear.
      const [first = "", ...others] = state.decoder.decode(bytes, { stream: true }).split("\n")
      const lines = [state.rest + first, ...others]
      state.rest = lines.pop() ?? ""
      return lines.map(lineOf(source))
    },
    /** The last lines, which never got their newline. */
    flush: (): ReadonlyArray<Line> =>
      [...sources].flatMap(([source, { rest }]) => (rest === "" ? [] : [lineOf(source)(rest)])),
  }
}
