// The agent CLIs that we know, and how a person repairs each. Shared with the gate, so free of Effect.

/** How to make a CLI keep its login somewhere else. */
export interface Relocation {
  /** The variable that names a folder. */
  readonly variable: string
  /** Where the login is under that folder. */
  readonly file: string
  /** What else has to stand before the command, such as a variable that keeps the login out of the keyring. */
  readonly prefix?: string
}

export interface Program {
  /** Its name on PATH. */
  readonly program: string
  /** What a person runs in their own terminal to sign in to their usual account. */
  readonly signIn: string
  readonly relocation: Relocation
  /** The variables that can hold a key, the one that the program prefers first. */
  readonly keys: ReadonlyArray<string>
  /** The variables that send it to a cloud's account instead, in the order in which it looks at them. */
  readonly cloudSwitches?: ReadonlyArray<string>
  /** The command that installs or upgrades it, where there is one for every system. */
  readonly install?: string
}

export const byKind = {
  agy: {
    program: "agy",
    signIn: "agy -p 'Reply with exactly OK.' --print-timeout 5m",
    relocation: {
      variable: "HOME",
      file: ".gemini/antigravity-cli/antigravity-oauth-token",
      prefix: "AGY_CLI_FORCE_FILE_TOKEN_STORAGE=true",
    },
    keys: [],
  },
  codex: {
    program: "codex",
    signIn: "codex login",
    relocation: { variable: "CODEX_HOME", file: "auth.json" },
    // It ignores OPENAI_API_KEY.
    keys: ["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"],
    install: "npm install -g @openai/codex",
  },
  gemini: {
    program: "gemini",
    // It has no command for signing in: it asks when it starts.
    signIn: "gemini",
    relocation: { variable: "GEMINI_CLI_HOME", file: ".gemini/oauth_creds.json" },
    keys: ["GEMINI_API_KEY"],
    cloudSwitches: ["GOOGLE_GENAI_USE_VERTEXAI"],
    install: "npm install -g @google/gemini-cli",
  },
  claude: {
    program: "claude",
    signIn: "claude auth login",
    relocation: { variable: "CLAUDE_CONFIG_DIR", file: ".credentials.json" },
    keys: ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
    cloudSwitches: [
      "CLAUDE_CODE_USE_BEDROCK",
      "CLAUDE_CODE_USE_FOUNDRY",
      "CLAUDE_CODE_USE_ANTHROPIC_AWS",
      "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
      "CLAUDE_CODE_USE_MANTLE",
      "CLAUDE_CODE_USE_VERTEX",
    ],
    install: "npm install -g @anthropic-ai/claude-code",
  },
} as const satisfies Record<string, Program>

export const all: ReadonlyArray<Program> = Object.values(byKind)

export const of = (kind: string): Program | undefined =>
  Object.entries(byKind).find(([name]) => name === kind)?.[1]

/** Whether a variable's value turns a switch on. */
export const isOn = (value: string | undefined): boolean =>
  /^(?:1|true|yes|on)$/i.test(value?.trim() ?? "")
