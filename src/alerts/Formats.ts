// Writes an alert as each kind of receiver takes it. An alert quotes a CLI and names the user's
// folders, so every format turns off the receiver's mentions and markup.
import * as Decode from "../core/Decode.js"
import type { AlertSettings } from "../core/Settings.js"
import type { Alert } from "../state/AlertState.js"

export type Format = NonNullable<AlertSettings["format"]>

export interface Post {
  readonly headers: Readonly<Record<string, string>>
  readonly body: string
}

const headingOf = ({ event, lane, loop, title, host }: Alert): string => {
  const subject = lane ?? (loop === undefined ? "the watchdog" : `the loop ${loop}`)
  const headings: Record<Alert["event"], string> = {
    broken: `${subject} is broken: ${title}`,
    quota_low: `${subject} is short of quota: ${title}`,
    loop_stalled: `${subject} has stalled: ${title}`,
    recovered: `${subject} has recovered. It was: ${title}`,
    test: title,
  }
  return `lanekeeper on ${host}: ${headings[event]}`
}

const bodyOf = ({ guidance, command, message }: Alert): string =>
  [guidance, command && `Run: ${command}`, message && `It said: ${message}`]
    .filter(Boolean)
    .join("\n\n")

const textOf = (alert: Alert): string => `${headingOf(alert)}\n\n${bodyOf(alert)}`

const asJson = (value: object): Post => ({
  headers: { "content-type": "application/json" },
  body: JSON.stringify(value),
})

/** Slack reads `<!channel>` and `<@user>` even where its markup is off. */
const escapeForSlack = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

const slack = (alert: Alert): Post =>
  asJson({
    text: escapeForSlack(textOf(alert)),
    mrkdwn: false,
    link_names: false,
    unfurl_links: false,
    unfurl_media: false,
  })

/** Discord has no plain text but a code block, and refuses more than 2,000 characters. */
const discord = (alert: Alert): Post => {
  const text = Decode.firstBytes(textOf(alert).replaceAll("`", "'"), 1990)
  return asJson({ content: `\`\`\`\n${text}\n\`\`\``, allowed_mentions: { parse: [] } })
}

/** ntfy makes an attachment of a message of 4,096 bytes or more. A header holds only ASCII. */
const ntfy = (alert: Alert): Post => ({
  headers: {
    "content-type": "text/plain; charset=utf-8",
    title: `=?UTF-8?B?${Buffer.from(Decode.firstBytes(headingOf(alert), 250)).toString("base64")}?=`,
    priority: alert.event === "broken" || alert.event === "loop_stalled" ? "high" : "default",
  },
  body: Decode.firstBytes(bodyOf(alert), 4000),
})

export const byName: Readonly<Record<Format, (alert: Alert) => Post>> = {
  json: asJson,
  slack,
  discord,
  ntfy,
}
