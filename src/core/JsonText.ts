// What `JSON.parse` does not tell a person about a file that they typed.

const lineAt = (text: string, offset: number) => {
  let line = 1
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++
  return line
}

/** The parser's complaint, with a line for its offset. */
export const explain = (text: string, complaint: string): string =>
  `${complaint.replace(/(?:in JSON )?at position (\d+).*/, (_, offset) => `on line ${lineAt(text, Number(offset))}`)}. ` +
  "JSON allows no comment, and no comma after the last item."

/** Names the first key that stands twice in one object of valid JSON, where the parser silently keeps the last. */
export const repeatedKey = (text: string): string | undefined => {
  const open: Array<Set<string>> = []
  for (const { 0: token, 1: key, 2: colon, index } of text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g)) {
    if (token === "{") open.push(new Set())
    if (token === "}") open.pop()
    if (key === undefined || colon === undefined) continue
    if (open.at(-1)?.has(key))
      return `${key} stands again on line ${lineAt(text, index)}, and only its last value counts.`
    open.at(-1)?.add(key)
  }
  return undefined
}
