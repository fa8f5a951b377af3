// Quotes text for a shell's command line. The gate bundles this file, so it uses no Effect.

export const quote = (text: string): string => `'${text.replaceAll("'", String.raw`'\''`)}'`

/** Quotes the text only if a shell would otherwise change it. */
export const word = (text: string): string => (/^[\w./:-]+$/.test(text) ? text : quote(text))
