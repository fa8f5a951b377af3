/** Values by key, in their order. A `Map`, since the keys are other people's, and may be `constructor`. */
export const byKey = <A>(
  pairs: Iterable<readonly [string | undefined, A]>,
): ReadonlyMap<string, ReadonlyArray<A>> => {
  const groups = new Map<string, Array<A>>()
  for (const [key, value] of pairs) {
    if (key === undefined) continue
    const group = groups.get(key) ?? []
    group.push(value)
    groups.set(key, group)
  }
  return groups
}
