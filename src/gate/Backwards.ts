// A file's lines from the last to the first, so that only its end is ever read.
import { fstatSync, readSync } from "node:fs"

export interface Place {
  readonly offset: number
  readonly length: number
}

export interface Line {
  /** Good only until the next line is asked for. */
  readonly bytes: Buffer
  readonly offset: number
}

export const readAt = (fd: number, { offset, length }: Place): Buffer => {
  const bytes = Buffer.allocUnsafe(length)
  return bytes.subarray(0, readSync(fd, bytes, 0, length, offset))
}

/** Empty lines are left out, and so are those over `maxBytes`. */
export function* lines(fd: number, maxBytes: number, blockBytes = 256 * 1024): Generator<Line> {
  const buffer = Buffer.allocUnsafe(blockBytes)
  let end = fstatSync(fd).size
  for (let top = end; top > 0; top -= blockBytes) {
    const base = Math.max(0, top - blockBytes)
    const block = buffer.subarray(0, readSync(fd, buffer, 0, top - base, base))
    for (let at = block.length; at >= 0; ) {
      at = at === 0 ? -1 : block.lastIndexOf(0x0a, at - 1)
      if (at < 0 && base > 0) break
      const offset = base + at + 1
      const length = end - offset
      if (length > 0 && length <= maxBytes) {
        yield {
          offset,
          bytes: end <= top ? block.subarray(at + 1, end - base) : readAt(fd, { offset, length }),
        }
      }
      end = offset - 1
    }
  }
}
