// What a child prints may hold the account, a token, a sign-in URL or the prompt. It is kept only through here.

const patterns: ReadonlyArray<readonly [RegExp, string]> = [
  [/\b[a-z][a-z0-9+.-]{1,15}:\/\/[^\s"'<>]+/gi, "<url>"],
  [/\b[\w-]+(?:\.[\w-]+)+\/[^\s"'<>?]*\?[^\s"'<>]+/g, "<url>"],
  [/[\p{L}\p{N}._%+'-]{1,64}(?:@|%40)[\p{L}\p{N}-]+(?:\.[\p{L}\p{N}-]+)+/gu, "<email>"],
  [/(bearer\s+|(?:token|secret|password|key)\\?["']?\s*[=:]\s*\\?["']?)[^\s"',\\]+/gi, "$1<secret>"],
  [/\b(?:ya29\.|[14]\/\/?0|AIza|eyJ|sk-)[\w./+=-]{6,}/g, "<secret>"],
  [/[\w+=-]{40,}/g, "<secret>"],
]

const window = 12

/** Masks every stretch of `text` that also stands in `secret`, however the child quoted or cut it. */
const mask = (text: string, secret: string): string => {
  const width = Math.min(window, secret.length)
  let kept = ""
  let hiddenUntil = -1
  for (let at = 0; at < text.length; at++) {
    if (at + width <= text.length && secret.includes(text.slice(at, at + width))) {
      if (at > hiddenUntil) kept += "…"
      hiddenUntil = at + width
    }
    if (at >= hiddenUntil) kept += text.charAt(at)
  }
  return kept
}

/** `text` on one line, without URLs, e-mail addresses, tokens, or any part of `secrets`. */
export const text = (raw: string, secrets: ReadonlyArray<string>): string => {
  const scrubbed = patterns.reduce((rest, [pattern, placeholder]) => rest.replace(pattern, placeholder), raw)
  // Masking a word of three letters would only shred the message.
  const worthHiding = secrets.map((secret) => secret.trim()).filter((secret) => secret.length > 3)
  return worthHiding
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
    .reduce(mask, scrubbed)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
}
