import * as Option from "effect/Option"
import * as Credential from "../core/Credential.js"
import type { TokenFile } from "./Lane.js"

/** The check for a JSON token file, which holds a credential if one of these fields is filled in. */
export const holdsAnyOf =
  (fields: Credential.Fields): TokenFile["holdsCredential"] =>
  (text) =>
    Option.map(
      Option.fromNullable(Credential.inJson(text, fields)),
      (credentials) => credentials.length > 0,
    )
