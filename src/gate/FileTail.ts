// Reads a file from its end. Transcripts and ledgers can be huge, and the gate needs only the rows
// of the last turn.
import { closeSync, fstatSync, openSync, readSync } from "node:fs"

export interface ByteRange {
  readonly offset: number
  readonly length: number
}

export interface Line {
  /** These bytes are valid only until the next line is asked for, because the buffer is reused. */
  readonly bytes: Buffer
  readonly offset: number
}

export const withOpenFile = <A>(path: string, use: (fd: number) => A): A => {
  const fd = openSync(path, "r")
  try {
    return use(fd)
  } finally {
    closeSync(fd)
  }
}

export const readRange = (fd: number, { offset, length }: ByteRange): Buffer => {
  const buffer = Buffer.allocUnsafe(length)
  const bytesRead = readSync(fd, buffer, 0, length, offset)
  return buffer.subarray(0, bytesRead)
}

/** The text of the file's last `maxBytes`, without a first line that the limit may have cut. */
export const readLastLines = (fd: number, maxBytes: number): string => {
  const offset = Math.max(0, fstatSync(fd).size - maxBytes)
  const text = readRange(fd, { offset, length: maxBytes }).toString()
  return offset === 0 ? text : text.slice(text.indexOf("\n") + 1)
}

const newline = 0x0a

/** Yields the lines from the last to the first. It skips empty lines and those over `maxBytes`. */
export function* linesFromEnd(
  fd: number,
  maxBytes: number,
  blockBytes = 256 * 1024,
): Generator<Line> {
  const buffer = Buffer.allocUnsafe(blockBytes)
  let lineEnd = fstatSync(fd).size
  for (let blockEnd = lineEnd; blockEnd > 0; blockEnd -= blockBytes) {
    const blockStart = Math.max(0, blockEnd - blockBytes)
    const bytesRead = readSync(fd, buffer, 0, blockEnd - blockStart, blockStart)
    const block = buffer.subarray(0, bytesRead)

    let newlineAt = block.length
    while (newlineAt >= 0) {
      // `lastIndexOf` would count a negative position from the end of the block.
      newlineAt = newlineAt === 0 ? -1 : block.lastIndexOf(newline, newlineAt - 1)
      const startsInEarlierBlock = newlineAt < 0 && blockStart > 0
      if (startsInEarlierBlock) break

      const offset = blockStart + newlineAt + 1
      const length = lineEnd - offset
      if (length > 0 && length <= maxBytes) {
        const isWithinBlock = lineEnd <= blockEnd
        const bytes = isWithinBlock
          ? block.subarray(newlineAt + 1, lineEnd - blockStart)
          : readRange(fd, { offset, length })
        yield { offset, bytes }
      }
      lineEnd = offset - 1
    }
  }
}
