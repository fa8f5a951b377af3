// Reads and compares the version numbers of programs.
import * as Option from "effect/Option"

/** Finds the first `major.minor.patch` in what a program prints for `--version`. */
export const find = (text: string): Option.Option<string> =>
  Option.fromNullable(/(?<![\d.])\d{1,9}\.\d{1,9}\.\d{1,9}/.exec(text)?.[0])

export const isAtLeast = (version: string, minimum: string): boolean => {
  const minimumParts = minimum.split(".").map(Number)
  const parts = version.split(".").map(Number)
  const differences = parts.map((part, index) => part - (minimumParts[index] ?? 0))
  const firstDifference = differences.find((difference) => difference !== 0) ?? 0
  return firstDifference >= 0
}
