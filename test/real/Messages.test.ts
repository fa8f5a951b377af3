// Every limit message that a pinned program holds must have a reason. This fails when a new pin
// brings a message that the classifier does not know.
import { expect, it } from "vitest"
import { limitMessages } from "../../fixtures/real/messages.js"
import * as Failures from "../../src/lanes/Failures.js"
import { releases } from "../support/RealLanes.js"

/**
 * With fewer messages than this, the program has probably changed how it stores them. Gemini CLI
 * has few of its own, because it passes on its server's.
 */
const fewest = { claude: 20, codex: 15, gemini: 3 }

const limitReasons = [
  "quota",
  "credits_depleted",
  "account_ineligible",
  "rate_limited",
  "model_invalid",
  "auth_required",
]

// OpenCode passes on its providers' messages.
it.each(releases.filter(([kind]) => kind in fewest))(
  "names the reason of each limit message of %s, %s",
  (kind, release) => {
    const messages = limitMessages(kind, release)
    expect(messages.length).toBeGreaterThanOrEqual(fewest[kind])
    const unclassified = messages.filter(
      (message) => !limitReasons.includes(Failures.classify(message)?.reason),
    )
    expect(unclassified).toEqual([])
  },
)
