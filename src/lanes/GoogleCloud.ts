// What Google's client library needs in order to find the user's Google Cloud credentials.

/** The folder of `gcloud auth application-default login`, from a home. */
export const folder = ".config/gcloud"

export const signIn = "gcloud auth application-default login"

export const variables =
  /^(?:GOOGLE_APPLICATION_CREDENTIALS|GOOGLE_CLOUD_\w+|GCLOUD_PROJECT|GCE_METADATA_\w+|METADATA_SERVER_DETECTION)$/
