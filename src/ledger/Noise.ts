// The lines of an output that name a failure which is not the lane's. `health` and the gate leave
// them out before they ask what the rest means.
import * as OwnLines from "../lanes/OwnLines.js"

const aboutMcpServer = /(?<![a-z])r?mcp(?![a-z])|during discovery for server|✗ Failed to connect/i

/** An agent CLI's own error, or one of its events, may mention MCP and still be about the lane. */
const isMcpNoise = (line: string): boolean =>
  aboutMcpServer.test(line) && !["event", "error"].includes(OwnLines.ofAnyAuthor(line).kind)

const withoutLines = (text: string, isNoise: (line: string) => boolean): string =>
  text
    .split("\n")
    .filter((line) => !isNoise(line))
    .join("\n")

/** An MCP server has a login of its own, and the agent works on without that server. */
export const withoutMcp = (text: string): string =>
  aboutMcpServer.test(text) ? withoutLines(OwnLines.split(text).join("\n"), isMcpNoise) : text

const refusal = /\b40[13]\b/

const toolLabel = /^\s*(?:curl: \(|(?:wget|gh|fatal|remote): |npm (?:ERR!|error) |FAIL |not ok \d)/

/** A task's tools and tests meet servers of their own, whose 401 or 403 is not the lane's. */
export const withoutToolRefusals = (text: string): string =>
  refusal.test(text)
    ? withoutLines(text, (line) => toolLabel.test(line) && refusal.test(line))
    : text
