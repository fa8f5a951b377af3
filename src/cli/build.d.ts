// The constants that scripts/build.js puts into the binary.

declare const PACKAGE_VERSION: string

/** The hash of the bundle. V8 checks only the length of the source that a code cache belongs to. */
declare const BUNDLE_HASH: string
