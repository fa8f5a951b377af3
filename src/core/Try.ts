// Calls a function that may throw, outside an Effect. The guardian and the gate bundle this file.

/**
 * The value of a call whose failure is ordinary, such as a read of a process that may have just
 * gone.
 */
export const orUndefined = <A>(call: () => A): A | undefined => {
  try {
    return call()
  } catch {
    return undefined
  }
}

/** The message of what a call throws, or `undefined` if it succeeds. */
export const failureOf = (call: () => void): string | undefined => {
  try {
    call()
    return undefined
  } catch (error) {
    return error instanceof Error ? error.message : String(error)
  }
}
