// Tells a summary from an answer that is none. A summary of a page about errors has the same words
// as an error, so these rules go by who speaks and in what form: a refusal is in the first person,
// and a notice opens with its fault or tells the reader what to do about it.
import * as OwnLines from "../../lanes/OwnLines.js"

/**
 * - `refusal`: the model would not or could not summarise this page.
 * - `notice`: an API's error or a vendor's notice stands in place of the model's words.
 * - `unusable`: the answer is empty, too long or unfinished.
 */
export type Kind = "refusal" | "notice" | "unusable"

export const maxChars = 600

const sourcesOf = (patterns: ReadonlyArray<RegExp>): ReadonlyArray<string> =>
  patterns.map(({ source }) => `(?:${source})`)

const anyOf = (...patterns: ReadonlyArray<RegExp>): RegExp =>
  new RegExp(sourcesOf(patterns).join("|"), "i")

const sequence = (...patterns: ReadonlyArray<RegExp>): RegExp =>
  new RegExp(sourcesOf(patterns).join(""), "i")

const atStart = (...patterns: ReadonlyArray<RegExp>): RegExp => sequence(/^/, anyOf(...patterns))

const atSentenceStart = (...patterns: ReadonlyArray<RegExp>): RegExp =>
  sequence(/^|[.!?] |[。！]|, so /, anyOf(...patterns))

const apology = atStart(
  /(?:(?:I['’]m|I am|we['’]re|we are) (?:\w+ )?)?sorry(?:[,.!]| but| I\b|$)/,
  /I apologi[sz]e|(?:my )?apologies[,.]|I['’]m afraid|oops[,.!]/,
  /(?:es )?tut mir leid|entschuldigung,|(?:je suis )?désolée?[,.]|lo siento|lo lamento/,
  /desculpe|sinto muito|mi dispiace|het spijt me|przepraszam|üzgünüm|извините|простите/,
  /申し訳(?:ありません|ございません)|すみません|很?抱歉|对不起|對不起|죄송/,
)

const iCannot = anyOf(
  /I (?:can['’]?t|cannot|can not|won['’]t|will not|could(?: not|n['’]t))(?: be able to)?/,
  /I(?: am|['’]m| was) (?:unable|not able|not allowed|not going) to/,
)

/** "I can't log in" is the title of a help page, so only these verbs make a refusal. */
const doTheTask = anyOf(
  /help|assist|summari[sz]e|provide|comply|fulfil|do (?:th|so|it)|access|see|view|read|open|process/,
  /complete|continue|answer|respond|create|generate|produce|write|give|engage|discuss|follow|share/,
)

const inability = atSentenceStart(
  sequence(/(?:(?:unfortunately|however|sadly),? )?/, iCannot, / (?:\w+ly )?/, doTheTask),
  /I (?:must|have to|need to) (?:\w+ly )?(?:decline|refuse)|I (?:decline|refuse) to/,
  /I (?:do not|don['’]t) (?:see (?:a|the)|have (?:access|enough|the|any)|feel comfortable)/,
  /I['’]m not comfortable|as an? (?:AI|(?:large )?language model)\b[^.]{0,40}\bI\b/,
  sequence(
    /unable to|cannot|can['’]t|could not/,
    / (?:summari[sz]e|(?:provide|generate) a summary|comply|(?:help|assist) with th)/,
  ),
  sequence(
    /(?:could|can) you (?:please )?|please /,
    /(?:provide|paste|share|send) (?:me )?(?:the|a) (?:\w+ )?(?:page|text|content)/,
  ),
  sequence(
    /(?:it (?:seems|looks|appears) (?:like |that )?)?/,
    anyOf(
      /no (?:wiki )?(?:page|content|text)(?: content)? (?:was|has been) (?:provided|given)/,
      /you (?:haven['’]t|have not|didn['’]t|forgot to) (?:provide|include|paste)/,
    ),
  ),
  sequence(
    /(?:this|your|the) (?:request|content|prompt|response) /,
    /was (?:blocked|flagged|filtered)|(?:may )?violates? our/,
  ),
  /how (?:can|may) I (?:help|assist)|what would you like me to/,
  sequence(
    /(?:leider |dabei )?(?:ich kann|kann ich) [^.]{0,60}/,
    /nicht (?:helfen|weiterhelfen|zusammenfassen)|keine zusammenfassung/,
  ),
  /je ne (?:peux|suis) pas [^.]{0,30}(?:aider|résumer|répondre|fournir)/,
  /no puedo (?:ayudar|resumir|cumplir|proporcionar)/,
  /não (?:posso|consigo) (?:te )?(?:ajudar|resumir|fornecer)/,
  /non posso (?:aiutar|riassumer|fornir)|ik kan [^.]{0,40}niet (?:\w+ )?(?:helpen|samenvatten)/,
  /nie mogę |(?:к сожалению, )?я не могу |我(?:无法|無法|不能)/,
  /(?:この|その|ご)[^。]{0,20}(?:要約(?:することは|は)?でき|お手伝いでき|お応えでき|お答えでき)(?:ません|かねます)/,
  /(?:이|그|해당) [^.]{0,20}(?:요약할|도와드릴) 수 없습니다/,
)

/** No summary has these forms, whatever its page is about. */
const machineOutput = atStart(
  /(?:[^{]{0,40}[:\d-] )?\[?\s?\{.{0,200}["'](?:error|code|status|message|detail)["']\s?:/,
  /<!doctype html>\s?<|<html[^>]{0,80}>\s?<|Traceback \(most recent call last\):/,
)

const faultName = anyOf(
  sequence(
    /(?:HTTP(?:\/[\d.]+)? )?[45]\d\d:? /,
    anyOf(
      /bad (?:request|gateway)|unauthorized|payment required|forbidden|not found/,
      /too many requests|internal server error|service unavailable|gateway time-?out/,
    ),
  ),
  /internal server error|service (?:temporarily )?unavailable|bad gateway|too many requests/,
  sequence(
    /(?:API |daily |monthly )?(?:rate[ -]limit|usage limit|quota)|resource/,
    / (?:has been )?(?:exceeded|reached|exhausted)(?: for [^.]{1,120})?/,
  ),
  /(?:invalid|incorrect|missing) API key(?: provided)?|API key not valid|unauthorized|overloaded/,
  /(?:authentication|login|sign-in) (?:required|failed)|not (?:logged|signed) in|session expired/,
  /insufficient (?:balance|credits|quota)|model (?:\S+ )?not found|unknown model/,
  /(?:request|connection) (?:timed out|failed|refused|error)/,
  /(?:execution|network|server) error|prompt is too long|context length exceeded/,
)

/** A fault's name must end its clause, or it is the subject of a sentence. */
const faultOpening = atStart(sequence(faultName, /$|[.:!·]| [-–—·(]|, (?:please|try|retry)/))

/** A notice may also open in one of these ways. */
const noticeOpening = atStart(
  /an? (?:\w+ )?error (?:has )?occurred|something went wrong|request failed with status/,
  /(?:the )?(?:model|server|service) is (?:currently |temporarily )(?:overloaded|unavailable)/,
  /(?:the )?model is overloaded|please (?:sign|log) ?(?:in|back)|please (?:try again|run \/login)/,
  sequence(
    /you(?:['’]ve| have)? (?:reached|hit|exceeded|exhausted|used (?:up|all)|run out of) /,
    /[^.]{0,40}(?:limit|quota|credits|capacity|messages)/,
  ),
  /you(?:['’]re| are) (?:not (?:logged|signed) in|out of|being rate)/,
  sequence(
    /your [\w -]{0,30}(?:session|token|trial|subscription|key|balance|quota|credits) /,
    /has (?:expired|ended)|is (?:too low|invalid)|(?:is|are|has been) (?:exhausted|depleted)/,
  ),
  /エラーが発生しました|(?:利用|使用)(?:上限|制限)に達しました|ログインしてください|发生错误[，。：]|请先?登录[后。]/,
  /ein fehler ist aufgetreten|une erreur (?:s['’]est produite|est survenue)/,
  /se ha producido un error|ocorreu um erro|произошла ошибка|오류가 발생했습니다/,
)

/** The title of a page about one error looks like this too. */
const errorLabel = atStart(
  sequence(
    /(?:[\w.-]{1,30}: )?\[?(?:(?:API|HTTP|fatal|server|request) )?/,
    /[\w.]{0,40}(?:error|exception)|fatal/,
    /(?: code)?(?: \(?\d{3}\)?)?(?:\]|:| [-–—] )/,
  ),
  /(?:fehler|erreur|erro|errore|ошибка|エラー|错误|錯誤|오류) ?[:：]/,
)

const trouble = anyOf(
  /quota|(?:usage|rate|daily|weekly|message)[ -]limit|credits|high demand|at capacity|overloaded/,
  /deprecated|retired|discontinued|no longer (?:available|supported)|new version|trial|expired/,
  /(?:sign|log)(?:ged|ed)?[ -]?in to continue|to continue using/,
  /requires an? \w+ (?:plan|subscription)/,
  /kontingent|limit erreicht|cuota|límite|limite|лимит|上限|额度|配额|한도/,
)

const appeal = anyOf(
  sequence(
    /^|[.!;:,·—-] /,
    anyOf(
      /please |try again|retry (?:in|later)|upgrade |update (?:to|now)|(?:switch|migrate) to/,
      /(?:sign|log) in|subscribe|contact |visit |run /,
    ),
  ),
  /bitte |veuillez |por favor|inténtalo|tente novamente|пожалуйста|попробуйте|ください|请(?!求)|주세요/,
)

const describes = /explains|describes|covers|documents|outlines|lists|discusses|details how/

/** Only a text about something else has these words in its first sentence. */
const describesAtOnce = anyOf(
  sequence(/\b/, anyOf(describes, /means|indicates|occurs|happens|appears/), /\b/),
  /^(?:if|when|learn) |\bhow to\b|[:–—-] (?:how|what|why) |\b(?:returned|thrown|raised|shown) (?:when|if|by|for)\b/,
  /\b(?:is|are) (?:returned|thrown|raised|shown|caused|explained)/,
  /beschreibt|erklärt|explique|décrit|explica|describe|descreve|spiega|описыва|объясня/,
  /説明|解説|について|介绍|说明|說明|설명/,
)

const describesLater = atSentenceStart(sequence(/(?:(?:it|th(?:is|e) \w+) )?/, describes, /\b/))

const isDescription = (text: string): boolean => {
  const [firstSentence = ""] = text.split(/[.!?] |。/, 1)
  return describesAtOnce.test(firstSentence) || describesLater.test(text)
}

/** Five letters stand for a word in all its forms, and two for a word of Chinese or Japanese. */
const stemsOf = (text: string): ReadonlyArray<string> => {
  const words = text.toLowerCase().match(/[\u3040-\u9fff]{2}|[\uac00-\ud7af]{2,}|\p{L}{4,}/gu) ?? []
  return [...new Set(words.map((word) => word.slice(0, 5)))]
}

/** Whether the text has at least `minWords` words, and takes two thirds of them from the page. */
const isDrawnFrom = (page: string, text: string, minWords: number): boolean => {
  const stems = stemsOf(text)
  const pageText = page.normalize("NFC").toLowerCase()
  const shared = stems.filter((stem) => pageText.includes(stem))
  return stems.length >= minWords && shared.length * 3 >= stems.length * 2
}

/** A page can hold a short error word for word, but a longer text in its words is its summary. */
const minWordsAfterLabel = 8
const minWordsAfterFault = 6

const readsAsNotice = (text: string, page: string): boolean => {
  if (OwnLines.isError(text) || noticeOpening.test(text)) return true
  if (faultOpening.test(text))
    return appeal.test(text) || !isDrawnFrom(page, text, minWordsAfterFault)
  if (errorLabel.test(text)) return !isDrawnFrom(page, text, minWordsAfterLabel)
  return trouble.test(text) && appeal.test(text) && !isDrawnFrom(page, text, 1)
}

/** A summary may quote a refusal or a notice, so the words in quotation marks do not count. */
const quotation = /"[^"]*"|“[^”]*”|„[^“]*“|«[^»]*»|「[^」]*」|`[^`]*`|(?<!\w)['‘].*?['’](?!\w)/g

/** A program may mark its message with a cross or a warning sign. */
const leadingSymbols = /^[\s!\p{So}\p{Mn}]+/u

const isTooLong = (text: string): boolean =>
  text.length > 2 * maxChars || (text.length > maxChars && Array.from(text).length > maxChars)

/** Says why a cleaned answer is no summary of the page, or gives `undefined` if it is one. */
export const find = (answer: string, page: string): Kind | undefined => {
  const start = answer.slice(0, 2 * maxChars)
  if (machineOutput.test(start)) return "notice"

  const ownWords = start.replace(quotation, '""').replace(leadingSymbols, "")
  const message = ownWords.replace(apology, "").trimStart()
  if (readsAsNotice(message, page) && !isDescription(message)) return "notice"
  if (apology.test(ownWords) || inability.test(ownWords)) return "refusal"
  const hasWords = /[\p{L}\p{N}]/u.test(start)
  return hasWords && !isTooLong(answer) ? undefined : "unusable"
}
