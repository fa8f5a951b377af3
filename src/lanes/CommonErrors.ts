// The error texts of servers, gateways, networks and systems, which any CLI may pass on. Their order
// is that of the whole table in `Failures`. The gate bundles this file, so it imports no Effect.
import type { Meaning } from "./ErrorFacts.js"

const httpStatus = (codes: string): RegExp =>
  new RegExp(
    String.raw`(?:\b(?:code|HTTP(?:/[\d.]{1,3})?|status|API Error|rejected)|_code|_status|\bhttp_)\W{0,3}(?:${codes})\b`,
  )

/**
 * wsl.exe prints UTF-16. When that is read as UTF-8, a NUL follows each letter, and some readers
 * turn the NUL into a space.
 */
const utf16 = (words: string): RegExp => {
  const letters = Array.from(words.replaceAll(" ", ""))
  return new RegExp(letters.join(String.raw`[\0 ]*`))
}

export type Row = readonly [Meaning, ReadonlyArray<RegExp>]

const cannotStart: ReadonlyArray<Row> = [
  [
    "wsl_missing",
    [
      utf16("WSL_E_DISTRO_NOT_FOUND"),
      utf16("WSL_E_DEFAULT_DISTRO_NOT_FOUND"),
      utf16("WSL_E_WSL_OPTIONAL_COMPONENT_REQUIRED"),
      utf16("no distribution with the supplied name"),
      utf16("has no installed distributions"),
      utf16("Subsystem for Linux is not installed"),
      /WSL distr(?:o|ibution) (?:was )?not found/,
      /ディストリ(?:ビューション)?(?:が見つかりません|[はが]ありません)/,
    ],
  ],
  [
    "runtime_missing",
    [
      /\benv: .{1,40}: No such file/,
      /error while loading shared libraries|GLIBC_[\d.]{1,12}\W? not found/,
      /\bmise ERROR |\bVolta error: |\bNo version is set for command /,
    ],
  ],
  ["spawn_failed", [/\bspawn(?:Sync)? \S.{0,200}? E(?:ACCES|PERM|INVAL)\b/]],
  ["as_root", []],
  ["untrusted_folder", []],
  ["managed_settings", []],
  ["refused_to_start", []],
]

/** A proxy's refusal can read like the server's, so these stand before the account's faults. */
const blockedOnTheWay: ReadonlyArray<Row> = [
  [
    "proxy_refused",
    [
      httpStatus("407"),
      /proxy authentication required|proxy authorization required/,
      /\bproxyconnect\b|\bERR_PROXY_|proxy (?:response|returned|responded with) \(?[45]\d\d/,
      /tunnel(?:ing socket)? (?:error|failed|could not|connection failed)|unsuccessful tunnel/,
    ],
  ],
  [
    "tls_failed",
    [
      /self[-_ ]signed[_ ]cert|unable[_ ]to[_ ](?:get[_ ](?:local )?issuer|verify[_ ](?:the first|leaf))/,
      /\bx509: |invalid peer certificate|cert(?:ificate)?[_ ](?:verif\w+[_ ]failed|has[_ ]expired)/,
      /\bSSL (?:error|certificate|routines)|\bERR_(?:SSL|TLS)_|\btls: /,
    ],
  ],
]

const accountRefused: ReadonlyArray<Row> = [
  [
    "version_refused",
    [
      /(?:this|current) version of (?:Antigravity|Gemini|Codex|Claude)[\w ]{0,20} is (?:no longer supported|out of date)/,
      /(?:client|CLI)(?: version)? is (?:too old|outdated)/,
    ],
  ],
  [
    "cli_too_old",
    [
      /requires? a (?:newer|more recent) version of|not available on this version/,
      /version [\d.]{1,20} or (?:newer|later) is required/,
    ],
  ],
  ["key_leaked", [/key (?:was|has been) (?:reported as leaked|leaked|compromised)/]],
  ["no_allowance", [/quota exceeded for metric: \S{1,200} limit: 0\b(?!\.\d)/]],
  [
    "spend_cap",
    [
      /(?:hit|reached|exceeded) (?:your|its|the) [\w'’ -]{0,40}(?:spend(?:ing)?|credit) (?:limit|cap)/,
      /(?:spend(?:ing)?|billing|hard|key) (?:limit|cap) (?:has been )?(?:reached|exceeded)/,
      /\b(?:billing_hard_limit_reached|budget_exceeded)\b|budget has been exceeded/,
    ],
  ],
  [
    "credits_depleted",
    [
      /credits? balance (?:is )?too low|credits are depleted|out of credits|requires more credits/,
      /insufficient[ _](?:account )?(?:balance|credits|funds|(?:user_)?quota)/,
      /余额不足|餘額不足|额度不足|欠费|残高が不足/,
      /\bbilling_error\b|\b402 Payment Required/,
      httpStatus("402"),
    ],
  ],
  [
    "account_disabled",
    [
      /(?:account|organi[sz]ation|workspace|project|plan|subscription|consumer \S{1,80}) (?:has been|was|is) (?:disabled|suspended|deactivated|banned|terminated|deleted|flagged|not active)/,
      /(?:plan|subscription|package) has expired|套餐已(?:到期|过期)|账[号户]已被(?:禁用|封禁|停用)/,
      /service has been disabled|access was terminated|billing (?:is|has been) (?:disabled|not active)/,
      /\b(?:deactivated_workspace|account_deactivated|(?:CONSUMER_SUSPENDED|(?:SERVICE|BILLING)_DISABLED))\b/,
    ],
  ],
  [
    "account_ineligible",
    [
      /\bnot eligible for\b|location is not supported|not available in your (?:country|region)/,
      /unsupported_country_region_territory|region, or territory not supported/,
      /verify your account|organization must be verified/,
    ],
  ],
]

const inputRefused: ReadonlyArray<Row> = [
  [
    "context_too_long",
    [
      /(?:prompt|input)(?: is |_)too[ _]long|\bcontext_length_exceeded\b|maximum context length/,
      /exceeds? (?:the |your )?(?:\w+['’]s )?context (?:window|limit|length)/,
      /input (?:token count|length).{0,20} exceeds|exceeded (?:model|the maximum) token limit|request(?: entity |[_ ])too[_ ]large/,
      httpStatus("413"),
    ],
  ],
  [
    "refused",
    [
      /\bcontent_(?:filter|policy_violation)\b|\bPROHIBITED_CONTENT\b|\binvalid_prompt\b/,
      /blocked by (?:content filtering|Gemini['’]s filters)|content management policy/,
      /violat\w{1,3} (?:our|Google['’]s) .{0,40}polic|the prompt could not be submitted/,
    ],
  ],
  ["truncated", [/(?:reason: |\()max_output_tokens\b/]],
  [
    "model_invalid",
    [
      /\bmodel_not_found\b|\bmodel not (?:found|exist)|\bunknown model\b|模型不存在/,
      /\bmodels?[ /]\S{1,100} (?:does not exist|(?:is |was )?not found|has been deprecated)/,
      /(?:Gemini|Claude|GPT|\bmodel)[\w ./()-]{1,60} is no longer available/,
    ],
  ],
]

const signedOutOrSpent: ReadonlyArray<Row> = [
  [
    "auth_required",
    [
      /\bUNAUTHENTICATED\b|\binvalid_grant\b|\bauthentication_error\b/,
      /invalid authentication credentials|please sign in/,
      /\bAPI_KEY_INVALID\b|API key (?:not valid|expired)|(?:invalid|incorrect)[ _](?:x-)?api[ _-]key/,
      /token (?:included in the request )?(?:has |is |has been )(?:expired|revoked|invalid)/,
      /Could not load (?:AWS |Google Cloud |the default )?credentials/,
      /\b401 Unauthorized|unauthorized \(401\)/,
      // These words must be a whole line, because a healthy CLI can log them in the middle of one.
      /(?:^|\n)\s{0,9}(?:error: )?not logged in\.?[ \r]{0,9}(?:$|\n)/,
      httpStatus("401"),
    ],
  ],
  // Google reports its own lack of capacity with the codes of a spent quota.
  ["capacity", [/no capacity available|\bMODEL_CAPACITY_EXHAUSTED\b/]],
  [
    "quota",
    [
      /quota (?:reached|exhausted)|\bQUOTA_EXHAUSTED\b|allocated quota exceeded/,
      /(?<!not your |close to your |approaching |to (?:check|fetch|get|load) )usage[ _](?:limit|quota)|usage is exhausted/,
      // A limit on one request, or on those of one minute, is no spent quota.
      /\byou(?:['’]ve| have)? (?:hit|reached|exceeded|exhausted|used up) (?:your|the) (?!current |[\w -]{0,40}\b(?:minute|second|concurren\w+|size|length|[rt]pm)\b)(?:[\w'’.-]{1,20} ){0,4}(?<!rate )(?:limit|quota)/,
      /(?:daily|weekly|monthly|session|hour) (?:\w+ )?(?:limit|quota) (?:reached|exceeded|exhausted)/,
      /(?:tokens|requests|models)[ _-]?per[ _-]?day/,
      /(?:使用|用量|利用)上限|(?:额度|配额|限额)(?:已用[完尽]|已耗尽|将在)/,
    ],
  ],
  [
    "access_denied",
    [/\b403 Forbidden|\bPERMISSION_DENIED\b|\bpermission_error\b/, httpStatus("403")],
  ],
  // Claude Code says these of every 401 and 403, so they decide only if nothing else has.
  ["auth_required", [/failed to authenticate[.:]|please run \/login|\bauthentication_failed\b/]],
]

const passing: ReadonlyArray<Row> = [
  [
    "capacity",
    [
      /model is overloaded|\boverloaded_error\b|\b529 Overloaded/,
      // Gemini CLI's tip about a project's traffic follows a quota error of any kind.
      /(?<!project is )experiencing high (?:traffic|demand)/,
    ],
  ],
  [
    "rate_limited",
    [
      /exhausted your capacity|resource(?:_| has been )?exhausted|exceeded your current quota/,
      /(?<![\w/-])rate[ _-]?limit(?:s|ed|ing|_error|_exceeded|Exceeded|Error)?(?![\w/-]|\.\w)/,
      /too many requests|temporarily limiting requests/,
      httpStatus("429"),
    ],
  ],
  [
    "network",
    [
      /network (?:issue|error|is unreachable)|waiting for network|\bdial tcp\b|no such host/,
      /\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|NETUNREACH|HOSTUNREACH|AI_AGAIN)\b/,
      /connection (?:refused|reset|timed out|failed|error)/,
      /fetch failed|error sending request|request timed out/,
      /i\/o timeout|TLS handshake|deadline exceeded|context canceled|(?::|unexpected) EOF\b/,
    ],
  ],
  // An error of a server that nothing else explains counts as a lack of capacity.
  [
    "capacity",
    [/service is currently unavailable|\bserver_error\b/, httpStatus(String.raw`5\d\d`)],
  ],
]

/**
 * The first match decides, so a specific cause stands before the status code that carries it. A
 * lane's words join the first row of their meaning, which is why some rows have none of their own.
 */
export const rows: ReadonlyArray<Row> = [
  ...cannotStart,
  ...blockedOnTheWay,
  ...accountRefused,
  ...inputRefused,
  ...signedOutOrSpent,
  ...passing,
]

/** Google's words for a quota that is one model's. */
export const modelLimits: ReadonlyArray<RegExp> = [/ on this model\b|per_?model|, model: \w/]
