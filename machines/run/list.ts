/** An immutable array kept in chunks of chunks, so that changing one item of 100,000 copies little. Plain data. */
export interface List<T> {
  readonly size: number;
  readonly chunks: readonly (readonly (readonly T[])[])[];
}

const bits = 5;
const mask = 2 ** bits - 1;

export const emptyList: List<never> = { size: 0, chunks: [] };

export const itemAt = <T>(list: List<T>, index: number): T | undefined =>
  list.chunks[index >> (2 * bits)]?.[(index >> bits) & mask]?.[index & mask];

/** Arrays that nobody else has seen, and that so need no copy: for work that keeps only its last version of a list. */
export type Unshared = Set<readonly unknown[]>;

function writable<T>(array: readonly T[] = [], unshared?: Unshared): T[] {
  if (unshared?.has(array)) return array as T[];
  const copy = array.slice();
  unshared?.add(copy);
  return copy;
}

/** The list with these items from `start` on. They must fit in one chunk. */
function withItems<T>(list: List<T>, start: number, items: readonly T[], unshared?: Unshared): List<T> {
  const chunks = writable(list.chunks, unshared);
  const group = writable(chunks[start >> (2 * bits)], unshared);
  const chunk = writable(group[(start >> bits) & mask], unshared);
  for (let i = 0; i < items.length; i++) chunk[(start & mask) + i] = items[i] as T;
  group[(start >> bits) & mask] = chunk;
  chunks[start >> (2 * bits)] = group;
  return { size: Math.max(list.size, start + items.length), chunks };
}

export const withItem = <T>(list: List<T>, index: number, item: T, unshared?: Unshared): List<T> =>
  withItems(list, index, [item], unshared);

export function appended<T>(list: List<T>, items: readonly T[]): List<T> {
  let longer = list;
  for (let taken = 0; taken < items.length; taken = longer.size - list.size) {
    const room = mask + 1 - (longer.size & mask);
    longer = withItems(longer, longer.size, items.slice(taken, taken + room));
  }
  return longer;
}

/** The items from `start` on. */
export function itemsOf<T>(list: List<T>, start = 0): T[] {
  const items = ([] as T[]).concat(...list.chunks.flat().slice(start >> bits));
  return start & mask ? items.slice(start & mask) : items;
}

/** The items that are new or replaced since `before`. Chunks that the two lists share are not gone through. */
export function changedItems<T>(before: List<T>, list: List<T>): T[] {
  return list.chunks.flatMap((group, g) => {
    const old = before.chunks[g];
    if (group === old) return [];
    return group.flatMap((chunk, c) => (chunk === old?.[c] ? [] : chunk.filter((item, i) => item !== old?.[c]?.[i])));
  });
}
