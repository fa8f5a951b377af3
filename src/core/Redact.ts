// Removes secrets from a child's output, which may hold the account, a token, a sign-in URL or the
// prompt. Its time is linear in the size of the text and of the secrets. The gate bundles this
// file, so it imports nothing.

/** A stretch of the text to hide, and what is shown in its place. */
interface Span {
  readonly start: number
  readonly end: number
  readonly placeholder: string
}

/** How the tokens of well-known services begin. */
const tokenPrefixes = [
  /sk-|[rs]k_(?:live|test)_|gsk_|xai-|pplx-|hf_|r8_/, // Model vendors, and Stripe
  /ya29\.|[14]\/\/?0|AIza|GOCSPX-/, // Google
  /A[KS]IA(?=[A-Z\d]{6})|ABSK|bedrock-api-key-/, // AWS
  /gh[oprsu]_|github_pat_|gl(?:pat|dt|rt|ptt|cbt)-/, // GitHub and GitLab
  /npm_(?=[A-Za-z\d]{12})|pypi-Ag|dckr_pat_/, // Package registries
  /xox[abeprs]-|xapp-|signkey-|hv[bs]\./, // Slack, Inngest and Vault
  /eyJ/, // Any JSON Web Token
]

const token = new RegExp(
  `\\b(?:${tokenPrefixes.map(({ source }) => source).join("|")})[\\w./+=-]{6,}`,
  "g",
)

/**
 * Each pattern, and what replaces its match. A first group is a label, which stays. A part that can
 * fail after a long scan is bounded, or can start only once in a word: otherwise a long word would
 * take quadratic time.
 */
const shapes: ReadonlyArray<readonly [pattern: RegExp, placeholder: string]> = [
  // Punctuation at the end of a URL belongs to the sentence around it.
  [/\b[a-z][a-z0-9+.-]{1,15}:\/\/[^\s"'<>]*[^\s"'<>).,]/gi, "<url>"],
  [/(?<![\w.-])[\w.-]{1,253}\.[\w-]+\/[^\s"'<>?]{0,512}\?[^\s"'<>]+/g, "<url>"],
  [/[\p{L}\p{N}._%+'-]{1,64}(?:@|%40)[\p{L}\p{N}-]+(?:\.[\p{L}\p{N}-]+)+/gu, "<email>"],
  // A header's value may hold spaces and commas, so it runs to its closing quote, or else to the
  // end of the line.
  [
    /((?:authorization|cookie)\\?["']?\s*[=:]\s*\\?["'](?:bearer |basic )?)(?:\\"(?![,}\]])|[^"'\r\n\\])+/gi,
    "<secret>",
  ],
  [
    /((?:authorization|cookie)\\?["']?[ \t]*[=:][ \t]*(?:bearer |basic )?)(?!\\?["'])\S[^\r\n]*/gi,
    "<secret>",
  ],
  [/(bearer\s+|(?:token|secret|password|key)\\?["']?\s*[=:]\s*\\?["']?)[^\s"',\\]+/gi, "<secret>"],
  [/-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*/g, "<secret>"],
  [token, "<secret>"],
  [/[\w+=-]{40,}/g, "<secret>"],
]

const spansOfShapes = (raw: string): ReadonlyArray<Span> =>
  shapes.flatMap(([pattern, placeholder]) =>
    Array.from(raw.matchAll(pattern), ({ 0: match, 1: label = "", index }) => ({
      start: index + label.length,
      end: index + match.length,
      placeholder,
    })),
  )

/**
 * This many characters in a row count as a quotation of a secret, so that one which was cut is
 * still found.
 */
const windowLength = 12

/** Masking a word of three letters would only shred the message. */
const minLength = 4

const ellipsis = "…"

/** Visits each window of `text` with its rolling hash, which costs no allocation. */
const forEachWindow = (text: string, visit: (hash: number, start: number) => void): void => {
  let hash = 0
  for (let end = 0; end < text.length; end++) {
    // Each step shifts the hash by 2 bits, so a character has left its 24 bits after 12 steps.
    hash = ((hash << 2) + Math.imul(text.charCodeAt(end), 0x9e3779b1)) & 0xffffff
    if (end >= windowLength - 1) visit(hash, end - windowLength + 1)
  }
}

/**
 * The text is short and a prompt may have megabytes, so the text is indexed and each secret is read
 * once.
 */
const spansOfLongSecrets = (raw: string, secrets: ReadonlyArray<string>): ReadonlyArray<Span> => {
  if (secrets.length === 0) return []
  const hashes = new Set<number>()
  forEachWindow(raw, (hash) => hashes.add(hash))
  const windowAt = (text: string, start: number) => text.slice(start, start + windowLength)
  const candidates = new Set<string>()
  for (const secret of secrets) {
    forEachWindow(
      secret,
      (hash, start) => hashes.has(hash) && candidates.add(windowAt(secret, start)),
    )
  }
  const spans: Array<Span> = []
  for (let start = 0; start + windowLength <= raw.length; start++) {
    if (candidates.has(windowAt(raw, start)))
      spans.push({ start, end: start + windowLength, placeholder: ellipsis })
  }
  return spans
}

const spansOfShortSecret = (raw: string, secret: string): ReadonlyArray<Span> => {
  const spans: Array<Span> = []
  for (let start = raw.indexOf(secret); start >= 0; start = raw.indexOf(secret, start + 1)) {
    spans.push({ start, end: start + secret.length, placeholder: ellipsis })
  }
  return spans
}

const spansOfSecrets = (raw: string, secrets: ReadonlyArray<string>): ReadonlyArray<Span> => {
  const spellings = secrets
    .map((secret) => secret.trim())
    .filter((secret) => secret.length >= minLength)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
  const distinct = [...new Set(spellings)]
  const long = distinct.filter((secret) => secret.length >= windowLength)
  const short = distinct.filter((secret) => secret.length < windowLength)
  return [
    ...spansOfLongSecrets(raw, long),
    ...short.flatMap((secret) => spansOfShortSecret(raw, secret)),
  ]
}

/**
 * `raw` on one line, without URLs, e-mail addresses, tokens, or any part of `secrets`. `Secrets`
 * finds those of a child. Cut the result, not `raw`: half a token has lost its shape.
 */
export const text = (raw: string, secrets: ReadonlyArray<string>): string => {
  // All are found in the untouched text, since masking a part of one secret would hide the rest of
  // it from the search.
  const spans = [...spansOfShapes(raw), ...spansOfSecrets(raw, secrets)].sort(
    (a, b) => a.start - b.start,
  )
  let kept = ""
  let hiddenUntil = -1
  for (const { start, end, placeholder } of spans) {
    if (start > hiddenUntil) kept += raw.slice(Math.max(hiddenUntil, 0), start) + placeholder
    hiddenUntil = Math.max(hiddenUntil, end)
  }
  return (kept + raw.slice(Math.max(hiddenUntil, 0))).replace(/[\s\p{Cc}]+/gu, " ").trim()
}

/** The first option or `NAME=` of a command line that was given where only a program belongs. */
const startOfArguments = /\s+-|=/

/**
 * Names a program that could not be started. A whole command line may hold a key, so only its start
 * is quoted.
 */
export const program = (
  name: string,
): { readonly name: string; readonly advice: ReadonlyArray<string> } => {
  const at = name.search(startOfArguments)
  return at < 0
    ? { name, advice: [] }
    : {
        name: `${name.slice(0, at)} …`,
        advice: ["Give the program and each argument as an item of its own."],
      }
}
