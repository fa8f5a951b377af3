import * as Option from "effect/Option"

/** The first `major.minor.patch` in what a program prints for `--version`. */
export const find = (text: string): Option.Option<string> =>
  Option.fromNullable(/(?<![\d.])\d{1,9}\.\d{1,9}\.\d{1,9}/.exec(text)?.[0])

export const atLeast = (version: string, floor: string): boolean => {
  const floors = floor.split(".").map(Number)
  const gaps = version.split(".").map((part, place) => Number(part) - (floors[place] ?? 0))
  return (gaps.find((gap) => gap !== 0) ?? 0) >= 0
}
