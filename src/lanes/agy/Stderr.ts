// What a line on agy's stderr means.
import * as Failures from "../Failures.js"
import * as Notes from "./Notes.js"

const signInRequest = /^(?:error: )?authentication (?:required|failed|timed out)/i

const backgroundTask = /^(?:\[agy\] .*|terminating )[1-9]\d* background task\(s\)/

/** Notes the text of an error that ended the turn, from stderr or from the result on stdout. */
export const hearError = (notes: Notes.Notes, text: string): Notes.Notes => {
  // agy prints the same request after a network failure. Only the log tells the two apart.
  if (signInRequest.test(text)) {
    const fault = { reason: "auth_required" } as const
    // These are its last words, so they count even after the success marker.
    const failing = text.includes("failed or timed out") ? fault : notes.failing
    return { ...notes, askedToSignIn: true, stderrHint: fault, failing }
  }
  if (/^(?:\[agy\] |error: )?(?:print timeout after|timed out waiting for response)/i.test(text)) {
    return Notes.withError(notes, Notes.innerTimeout)
  }
  return Notes.withError(notes, Failures.classify(text))
}

export const feed = (before: Notes.Notes, line: string): Notes.Notes => {
  // Our own profile draws a deprecation warning at every start, which must not hide a hang that follows.
  if (line.trim() === "" || /^warning:/i.test(line)) return before
  const notes = { ...before, spoke: true, errorOutput: [...before.errorOutput.slice(-1), line] }

  if (backgroundTask.test(line)) {
    return {
      ...notes,
      breach: { reason: "tool_ran", detail: "the model started a background task" },
    }
  }
  // Only an invitation: if the success marker follows, it explains nothing.
  if (line.startsWith("Authentication required. Please visit"))
    return { ...notes, askedToSignIn: true }
  const fault = Failures.classify(line)
  const fatal =
    signInRequest.test(line) ||
    /^(?:error: |AGY_ERROR: |Authentication expired|\[agy\] print timeout|Error: timed out waiting)/.test(
      line,
    ) ||
    // Older versions capitalise fatal errors, and harmless ones too.
    (line.startsWith("Error: ") && fault !== undefined)
  return fatal ? hearError(notes, line) : { ...notes, stderrHint: fault ?? notes.stderrHint }
}
