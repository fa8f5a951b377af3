// Which files are mirrored, by their names.
export const isPage = (path: string): boolean => /\.(md|markdown)$/i.test(path)

const isImage = (path: string) => /\.(a?png|avif|bmp|gif|ico|jpe?g|svg|webp)$/i.test(path)

export const isMirrored = (path: string): boolean => isPage(path) || isImage(path)
