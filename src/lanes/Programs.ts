// The agent CLIs that we know, and how a person repairs each. Shared with the gate, so free of Effect.

export interface Program {
  /** Its name on PATH. */
  readonly program: string
  /** What a person runs in their own terminal to sign in. */
  readonly signIn: string
  /** The command that installs or upgrades it, where there is one for every system. */
  readonly install?: string
}

export const byKind = {
  agy: { program: "agy", signIn: "agy -p 'Reply with exactly OK.' --print-timeout 5m" },
  codex: { program: "codex", signIn: "codex login", install: "npm install -g @openai/codex" },
  // It has no command for signing in: it asks when it starts.
  gemini: { program: "gemini", signIn: "gemini", install: "npm install -g @google/gemini-cli" },
  claude: { program: "claude", signIn: "claude auth login", install: "npm install -g @anthropic-ai/claude-code" },
} as const satisfies Record<string, Program>

export const all: ReadonlyArray<Program> = Object.values(byKind)

export const of = (kind: string): Program | undefined => Object.entries(byKind).find(([name]) => name === kind)?.[1]
