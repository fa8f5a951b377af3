// Whole lines from output that arrives in any chunks.
import type { Line } from "../core/Launch.js"

export interface Splitter {
  /** The lines that this chunk completes. */
  readonly push: (source: string, bytes: Uint8Array) => ReadonlyArray<Line>
  /** The last lines, which never got their newline. */
  readonly flush: () => ReadonlyArray<Line>
}

const lineOf = (source: string, text: string): Line => ({
  source,
  text: text.endsWith("\r") ? text.slice(0, -1) : text,
})

/** One splitter a run. It keeps each source's unfinished line, so that a character or marker may span chunks. */
export const make = (): Splitter => {
  const sources = new Map<
    string,
    { readonly decoder: InstanceType<typeof TextDecoder>; rest: string }
  >()
  return {
    push: (source, bytes) => {
      const state = sources.get(source) ?? { decoder: new TextDecoder(), rest: "" }
      sources.set(source, state)
      // Only the new text is searched, which keeps one very long line linear.
      const texts = state.decoder.decode(bytes, { stream: true }).split("\n")
      texts[0] = state.rest + texts[0]
      state.rest = texts.pop() ?? ""
      return texts.map((text) => lineOf(source, text))
    },
    flush: () =>
      [...sources].flatMap(([source, { rest }]) => (rest === "" ? [] : [lineOf(source, rest)])),
  }
}
