// Shared with the guardian, so free of Effect.

/** The value of a call whose failure is ordinary, such as a read of a process that may have just gone. */
export const orUndefined = <A>(call: () => A): A | undefined => {
  try {
    return call()
  } catch {
    return undefined
  }
}
