// Finds the secrets among what a child is given, for `Redact.text`. A key need have no known shape,
// so a variable's value is a secret unless its name or its form shows that it is an ordinary
// setting.
import { unescape as percentDecode } from "node:querystring"
import { orUndefined } from "./Try.js"

/** Names that say that their value is a credential. */
const secretName =
  /key|token|secret|passw|passphrase|credential|auth(?!or(?!iz))|cookie|header|[_-](?:pass|pwd|pat)$/i

/**
 * Names of settings whose values appear in ordinary messages, also as the last word of a longer
 * name.
 */
const ordinaryName = new RegExp(
  "^LC_|^(?:OLD)?PWD$|^LANEKEEPER_(?:REQUEST_ID|SLOTS)$|^NODE_OPTIONS$|(?:^|_)(?:" +
    "PATH|HOME|(?:TMP)?DIRS?|FILE|SOCK|SHELL|(?:COLOR)?TERM|EDITOR|PAGER|LANG|LANGUAGE|TZ|USER|LOGNAME|" +
    "HOST|HOSTNAME|NO_PROXY|ENV|MODEL|REGION|LOCATION|VERSION|PROFILE|TYPE|MODE|LEVEL)$",
  "i",
)

const isSwitch = (value: string): boolean =>
  /^(?:true|false|yes|no|on|off|none|null|auto)$/i.test(value)
const isNumber = (value: string): boolean => /^[\d.]{1,9}$/.test(value)
const isPath = (value: string): boolean => /^(?:~|\.{1,2})?\//.test(value)
const mixesLettersAndDigits = (value: string): boolean => /\d/.test(value) && /[a-z]/i.test(value)

/**
 * The words of a compound value, such as a list of headers, that a server could echo by themselves.
 */
const keyLikeWords = (value: string): ReadonlyArray<string> =>
  value.split(/[\s"',:;=&?/{}]+/).filter((word) => word.length >= 6 && mixesLettersAndDigits(word))

const scheme = /^[a-z][a-z\d+.-]*:\/\//i

/**
 * A URL's password, as it is typed, as it is meant and as Basic authentication sends it. The scheme
 * is optional.
 */
export const ofUrl = (url: string): ReadonlyArray<string> => {
  const rest = url.replace(scheme, "")
  // The last `@` ends the password, which people type unescaped.
  const userInfo = rest.slice(0, Math.max(rest.lastIndexOf("@"), 0))
  const afterHost = rest.slice(userInfo.length).replace(/^[^/?]*/, "")
  // A user's name with no password is a token.
  const password = userInfo.slice(userInfo.indexOf(":") + 1)
  const basic = Buffer.from(percentDecode(userInfo)).toString("base64")
  return [password, percentDecode(password), basic, ...keyLikeWords(afterHost)].filter(
    (secret) => secret !== "",
  )
}

/** A value, as it is and as it would stand in a URL. */
const spellingsOf = (value: string): ReadonlyArray<string> => [
  value,
  orUndefined(() => encodeURIComponent(value)) ?? value,
  ...keyLikeWords(value),
]

const ofVariable = (name: string, value: string): ReadonlyArray<string> => {
  if (scheme.test(value) || /^(?:https?|all)_proxy$/i.test(name)) return ofUrl(value)
  if (isSwitch(value) || ordinaryName.test(name)) return []
  // A key in base64 can begin with a slash, so under such a name only a file with an extension
  // counts as a path.
  if (secretName.test(name))
    return isPath(value) && /\.\w{1,5}$/.test(value) ? [] : spellingsOf(value)
  if (isPath(value) || isNumber(value)) return []
  return value.length >= 8 || mixesLettersAndDigits(value) ? spellingsOf(value) : []
}

/** The secrets in an environment. */
export const ofEnvironment = (
  env: Readonly<Record<string, string | undefined>>,
): ReadonlyArray<string> =>
  Object.entries(env).flatMap(([name, value = ""]) => ofVariable(name, value.trim()))

/**
 * What follows a label such as `--api-key` or `TOKEN=`, and the passwords of URLs, in a shell's
 * script too.
 */
export const ofArguments = (args: ReadonlyArray<string>): ReadonlyArray<string> => {
  const words = args.flatMap((argument) => argument.match(/[^\s"';]+/g) ?? [])
  return words.flatMap((word, index) => {
    if (scheme.test(word)) return ofUrl(word)
    const [, name = "", assigned] = /^([\w.-]{1,64})(?:[=:](.*))?$/.exec(word) ?? []
    if (assigned && scheme.test(assigned)) return ofUrl(assigned)
    const isLabel = secretName.test(name) && (assigned !== undefined || name.startsWith("-"))
    const value = assigned || words[index + 1]
    return isLabel && value !== undefined && !value.startsWith("-") ? ofVariable(name, value) : []
  })
}

/**
 * The secrets in a stored login, which is JSON or else the bare credential. Its keys are judged as
 * variables are.
 */
export const ofLoginFile = (content: string): ReadonlyArray<string> => {
  const found: Array<string> = []
  const collect = (name: string, value: unknown) => {
    if (typeof value === "string") found.push(...ofVariable(name, value))
    return value
  }
  const parsed = orUndefined(() => JSON.parse(content.trim(), collect))
  return parsed === undefined ? spellingsOf(content.trim()) : found
}

/**
 * The arguments of a command that we did not compose, any of which may be a prompt or a bare key.
 */
export const ofUnknownArguments = (args: ReadonlyArray<string>): ReadonlyArray<string> =>
  args.filter(
    (argument) => argument.length > 12 || (argument.length >= 8 && mixesLettersAndDigits(argument)),
  )
