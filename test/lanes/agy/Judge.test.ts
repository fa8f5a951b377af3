import { Either } from "effect"
import { describe, expect, it } from "vitest"
import { agy } from "../../../src/lanes/agy/Agy.js"
import * as Layout from "../../../src/lanes/agy/Layout.js"
import { endOfStop } from "../../../src/lanes/agy/Profile.js"

const layout = Layout.inFolder("/run")
const id = "3f0c1a52-7b1e-4c55-9d0a-5b6f0e2c9a11"
const other = "9a7d2c44-0e6b-4f13-8c21-d4e5f6a7b8c9"

const stop = {
  artifactDirectoryPath: `/run/home/.gemini/antigravity-cli/brain/${id}`,
  transcriptPath: `/run/home/.gemini/antigravity-cli/brain/${id}/.system_generated/logs/transcript_full.jsonl`,
  conversationId: id,
  error: "",
  executionNum: 0,
  fullyIdle: true,
  terminationReason: "NO_TOOL_CALL",
  workspacePaths: [layout.workspace],
}
const response = (content, more = {}) => ({
  source: "MODEL",
  type: "PLANNER_RESPONSE",
  status: "DONE",
  content,
  ...more,
})
const answer = response("The answer.")
const call = response(undefined, { tool_calls: [{ name: "anything" }] })
const outcome = (more) => ({ source: "MODEL", type: "GENERIC", ...more })
const result = (more = {}) => ({
  event: "result",
  result: { conversation_id: id, status: "SUCCESS", response: "x", ...more },
})
const tool = (state, message = undefined) => ({
  event: "step_update",
  step_update: {
    conversation_id: id,
    step_index: 2,
    state,
    step_type: "tool",
    tool_info: { error: message && { message } },
  },
})

const text = (value) => (typeof value === "string" ? value : JSON.stringify(value))

/** The answer, or the reason why there is none. */
const judge = ({
  stops = [stop],
  steps = [answer],
  stdout = [result()],
  denials = 0,
  log = [],
  code = 0,
  version = "1.5.6",
}) => {
  const lines = [
    ...log.map((line) => ["log", line]),
    ...stdout.map((line) => ["stdout", text(line)]),
    ...stops.flatMap((event) => [text(event), endOfStop]).map((line) => ["stops", line]),
    ...Array(denials).fill(["denials", "denied"]),
  ]
  const parser = lines.reduce(
    (parser, [source, text]) => parser.feed({ source, text }),
    agy.parser({ prompt: "hi", version }, "/run"),
  )
  const files = new Map(
    steps === null ? [] : parser.filesToRead().map((path) => [path, steps.map(text).join("\n")]),
  )
  return Either.merge(
    Either.mapLeft(parser.judge({ code, signal: null }, files), ({ reason }) => reason),
  )
}

const withStop = (change) => ({ stops: [{ ...stop, ...change }] })

describe("accepts", () => {
  it.each([
    ["the shape of 1.0.10", { version: "1.0.10", stdout: ["The answer."] }],
    ["an empty workspacePaths", withStop({ workspacePaths: [] })],
    ["a null error", withStop({ error: null })],
    [
      "unknown fields and records",
      {
        ...withStop({ novel: 1 }),
        steps: [
          { source: "SYSTEM", type: "NEW" },
          { ...answer, novel: 1 },
        ],
      },
    ],
    [
      "the last finished response",
      { steps: [response("Draft."), answer, response("Later", { status: "RUNNING" })] },
    ],
    [
      "a checkpoint after it",
      { steps: [answer, { source: "SYSTEM", type: "CHECKPOINT", status: "DONE", content: "# R" }] },
    ],
    ["records that name its own conversation", { steps: [{ ...answer, conversationId: id }] }],
    [
      "an error that was retried",
      { log: ["Run: attempt 1 failed (UNAVAILABLE (code 503): busy), retrying in 1s"] },
    ],
    [
      "a rule that this version does not have",
      { log: ['ignoring invalid deny entry "download_url(*)": unknown action'] },
    ],
  ])("%s", (_, run) =>
    expect(judge(run)).toMatchObject({ text: "The answer.", toolCallsDenied: 0 }),
  )
})

describe("refuses", () => {
  const required = Object.keys(stop).filter((key) => key !== "executionNum")
  it.each([
    ["no Stop event", { stops: [] }, "stop_event_count"],
    ["two Stop events", { stops: [stop, stop] }, "stop_event_count"],
    ["a Stop event that is not JSON", { stops: ["{"] }, "stop_event_invalid"],
    ...required.map((key) => [
      `a Stop event without ${key}`,
      withStop({ [key]: undefined }),
      "stop_event_invalid",
    ]),
    ["an id that is no UUID", withStop({ conversationId: "../../x" }), "stop_event_invalid"],
    ["a stop that is not idle", withStop({ fullyIdle: false }), "stop_event_invalid"],
    [
      "another termination",
      withStop({ terminationReason: "MAX_INVOCATIONS" }),
      "termination_reason",
    ],
    ["an error", withStop({ error: "boom" }), "agent_error"],
    [
      "an error that we know",
      withStop({ error: "Individual quota reached.", terminationReason: "ERROR" }),
      "quota",
    ],
    [
      "another home's transcript",
      withStop({ transcriptPath: `/elsewhere${stop.transcriptPath}` }),
      "isolation_unproven",
    ],
    [
      "the lossy transcript",
      withStop({ transcriptPath: stop.transcriptPath.replace("_full", "") }),
      "isolation_unproven",
    ],
    [
      "other artifacts",
      withStop({ artifactDirectoryPath: layout.artifacts(other) }),
      "isolation_unproven",
    ],
    ["a real repository", withStop({ workspacePaths: ["/src/repo"] }), "isolation_unproven"],
    [
      "a second workspace",
      withStop({ workspacePaths: [layout.workspace, "/src"] }),
      "isolation_unproven",
    ],
    ["no transcript", { steps: null }, "transcript_unreadable"],
    ["a damaged transcript", { steps: ['{"source":', answer] }, "transcript_unreadable"],
    [
      "another conversation's DONE",
      { steps: [{ ...answer, conversationId: other }, answer] },
      "conversation_mismatch",
    ],
    [
      "another conversation's result",
      { stdout: [result({ conversation_id: other })] },
      "conversation_mismatch",
    ],
    [
      "no finished response",
      { steps: [response("Half", { status: "RUNNING" })] },
      "no_done_response",
    ],
    [
      "the user's words as a response",
      { steps: [response("Mine", { source: "USER_EXPLICIT" })] },
      "no_done_response",
    ],
    [
      "words before a call that ended the turn",
      { steps: [answer, call], denials: 1 },
      "no_done_response",
    ],
    ["an empty response", { steps: [answer, response(" \n")] }, "empty_output"],
    [
      "a step that cannot be read",
      { stdout: [{ step_update: { tool_info: "odd" } }, result()] },
      "isolation_unproven",
    ],
    ...[
      "Singleflight refresh failed: UNAUTHENTICATED (code 401)",
      "Failed to poll ListExperiments: Quota exhausted",
    ].map((line) => [
      `a crash, and not the background's "${line}"`,
      { log: [line], stdout: [], code: 2 },
      "exit_code",
    ]),
    [
      "a crash, and not a retry before the answer",
      { log: ["Run: attempt 1 failed (HTTP 429)"], code: 2 },
      "exit_code",
    ],
    [
      "silence, for a quota wherever it was logged",
      { log: ["new: Individual quota reached. Resets in 1h"], stdout: [], stops: [] },
      "quota",
    ],
    ["a non-zero exit", { code: 3 }, "exit_code"],
    [
      "an error status with a whole answer",
      { stdout: [result({ status: "ERROR", error: "odd" })] },
      "agent_error",
    ],
    [
      "a timeout dressed as success",
      { stdout: [result({ finished_reason: "print_timeout" })] },
      "inner_timeout",
    ],
    [
      "a deny rule that agy dropped",
      { log: ['ignoring invalid deny entry "command(*)": x'] },
      "deny_profile_invalid",
    ],
    [
      "hooks that agy dropped",
      { log: ["failed to parse hooks.json at /x"] },
      "deny_profile_invalid",
    ],
  ])("%s", (_, run, reason) => expect(judge(run)).toBe(reason))
})

describe("a tool call, whatever the Stop event says", () => {
  const byHook = "tool call denied by pre-tool hook:"
  const byRule = "Permission denied for command(ls). Matches user-configured deny rule."
  const autoDenied = result({ denied_actions: [{ action: "command" }] })

  it.each([
    ["the stream", { stdout: [tool("ACTIVE"), tool("ERROR", byHook), result()] }, 1],
    ["the transcript", { steps: [call, outcome({ status: "ERROR", error: byRule }), answer] }, 1],
    ["the hook", { steps: [call, call, answer], denials: 2 }, 2],
    [
      "all three",
      {
        stdout: [tool("ERROR", byHook), result()],
        steps: [call, outcome({ status: "DONE", content: byHook }), answer],
        denials: 1,
      },
      1,
    ],
    ["an automatic denial", { stdout: [tool("DONE"), autoDenied], steps: [call, answer] }, 1],
  ])("is counted once when %s shows it refused", (_, run, toolCallsDenied) => {
    expect(judge(run)).toMatchObject({ text: "The answer.", toolCallsDenied })
  })

  it.each([
    ["is done in the stream", { stdout: [tool("DONE"), result()] }],
    ["never ends in the stream", { stdout: [tool("ACTIVE"), result()] }],
    [
      "failed by itself",
      { stdout: [tool("ERROR", "cat: /etc/shadow: Permission denied"), result()], denials: 1 },
    ],
    ["has no outcome", { steps: [call, answer] }],
    [
      "has a result and no call",
      { steps: [{ type: "SEARCH_WEB", status: "DONE", content: "hits" }, answer] },
    ],
    [
      "is of a type that we do not know",
      { steps: [outcome({ type: "TELEPORT", status: "DONE" }), answer] },
    ],
    [
      "ran though the hook said no",
      { steps: [call, outcome({ status: "DONE", content: "hits" }), answer], denials: 1 },
    ],
    [
      "has an exit code",
      { steps: [call, outcome({ status: "ERROR", error: byRule, exit_code: 1 }), answer] },
    ],
    [
      "only printed a refusal",
      { steps: [call, outcome({ status: "DONE", content: byHook }), answer] },
    ],
    ["is one of two, with one refusal", { steps: [call, call, answer], denials: 1 }],
    [
      "gave output beside an automatic denial",
      {
        stdout: [tool("DONE"), autoDenied],
        steps: [outcome({ status: "DONE", content: "hits" }), answer],
      },
    ],
    [
      "is left running while the hook refused others",
      { stdout: [tool("ACTIVE"), result()], denials: 2 },
    ],
    ["ran before a crash", { stdout: [tool("DONE")], stops: [], code: 2 }],
  ])("is tool_ran when it %s", (_, run) => expect(judge(run)).toBe("tool_ran"))
})
