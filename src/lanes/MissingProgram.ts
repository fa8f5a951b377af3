// Reads which program a shell or Node says that it cannot find. The gate bundles this file, so it
// must not import Effect.

/**
 * How sh, bash, zsh, timeout, cmd and PowerShell say that a command is missing, in English and in
 * Japanese. Each of the three forms captures the command's name.
 */
const shellNotFound = new RegExp(
  [
    String.raw`command not found: ([\w.-]{1,64})`,
    String.raw`(?<![\w.-])([\w.-]{1,64})['’]?(?:: (?:command not found(?!:)|not found|コマンドが見つかりません)| is not recognized as| は、(?:内部コマンド|コマンドレット))`,
    String.raw`(?:sh: (?:line \d{1,6}: )?|failed to run command ['‘])(?:\S{0,200}/)?([\w.-]{1,64})['’]?: No such file`,
  ].join("|"),
  "g",
)

const spawnNotFound = /\bspawn(?:Sync)? (?:\S.{0,200}?[\\/])??([\w.-]{1,64}) ENOENT\b/

const withoutExtension = (name: string | undefined): string | undefined =>
  name?.replace(/\.(?:exe|cmd)$/, "")

/**
 * The program that Node says it cannot start, or the one of `programs` that a shell cannot find. Any
 * other command that a shell cannot find is not a lane's fault.
 */
export const namedIn = (text: string, programs: ReadonlyArray<string>): string | undefined => {
  // Most texts have none of these words, which spares them the two slow patterns.
  if (!/not found|not recognized|No such file|ENOENT|コマンド/.test(text)) return undefined

  const notSpawned = withoutExtension(spawnNotFound.exec(text)?.[1])
  if (notSpawned !== undefined) return notSpawned

  const notFound = Array.from(text.matchAll(shellNotFound), (match) =>
    withoutExtension(match[1] ?? match[2] ?? match[3]),
  )
  return programs.find((program) => notFound.includes(program))
}
