// The rows of one ledger, from bytes that arrive in any chunks, in bounded memory.
import { StringDecoder } from "node:string_decoder"
import * as Entry from "../ledger/Entry.js"

export interface Counts {
  readonly rows: number
  readonly unreadable_rows: number
  /** Counted from 1. */
  readonly first_unreadable_line: number | null
}

export const make = () => {
  const decoder = new StringDecoder("utf8")
  const counts: { -readonly [K in keyof Counts]: Counts[K] } = {
    rows: 0,
    unreadable_rows: 0,
    first_unreadable_line: null,
  }
  let lineNumber = 0
  let rest = ""

  const read = (lines: ReadonlyArray<string>) => {
    const entries: Array<Entry.Entry> = []
    for (const line of lines) {
      lineNumber++
      const entry = Entry.parse(line)
      if (entry !== undefined) entries.push(entry)
      else if (line.trim() !== "") {
        counts.unreadable_rows++
        counts.first_unreadable_line ??= lineNumber
      }
    }
    counts.rows += entries.length
    return entries
  }

  return {
    /** The rows that this chunk completes. */
    push: (bytes: Uint8Array): ReadonlyArray<Entry.Entry> => {
      const lines = decoder.write(bytes).split("\n")
      // A row that is over the limit stays so, and need not grow.
      lines[0] = rest.length > Entry.maxLength ? rest : rest + lines[0]
      rest = lines.pop() ?? ""
      return read(lines)
    },
    /** The last row, if it never got its newline. */
    flush: (): ReadonlyArray<Entry.Entry> => read([rest + decoder.end()]),
    counts: (): Counts => counts,
  }
}
