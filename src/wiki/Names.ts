// Which files are mirrored, by their names.
export const isPage = (path: string): boolean => /\.(md|markdown)$/i.test(path)

const isImage = (path: string) => /\.(a?png|avif|bmp|gif|ico|jpe?g|svg|webp)$/i.test(path)

export const isMirrored = (path: string): boolean => isPage(path) || isImage(path)

/** Whether a file or folder of this name is left out, with all that is in it. */
export const isHidden = (name: string): boolean => name.startsWith(".") || name === "node_modules"

/** Whether an ordinary file at this path in DOCS is mirrored. A path that leaves DOCS starts with `..`, and is not. */
export const isPublished = (path: string): boolean =>
  isMirrored(path) && !path.split("/").some(isHidden)
