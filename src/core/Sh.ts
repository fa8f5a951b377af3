// Text for a shell's command line. Shared with the gate, so free of Effect.

export const quote = (text: string): string => `'${text.replaceAll("'", String.raw`'\''`)}'`

/** Quoted only where it has to be. */
export const word = (text: string): string => (/^[\w./:-]+$/.test(text) ? text : quote(text))
