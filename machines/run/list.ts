/** An immutable array kept in chunks, so that changing one item of 100,000 copies little. Plain data. */
export interface List<T> {
  readonly size: number;
  readonly chunks: readonly (readonly T[])[];
}

const width = 64;

export const emptyList: List<never> = { size: 0, chunks: [] };

export const itemAt = <T>(list: List<T>, index: number): T | undefined =>
  list.chunks[Math.floor(index / width)]?.[index % width];

export function withItem<T>(list: List<T>, index: number, item: T): List<T> {
  const at = Math.floor(index / width);
  const chunks = list.chunks.slice();
  const chunk = (chunks[at] ?? []).slice();
  chunk[index % width] = item;
  chunks[at] = chunk;
  return { size: Math.max(list.size, index + 1), chunks };
}

export function appended<T>(list: List<T>, items: readonly T[]): List<T> {
  const chunks = list.chunks.slice();
  const tail = list.size % width ? (chunks.pop() as readonly T[]).concat(items) : items;
  for (let start = 0; start < tail.length; start += width) chunks.push(tail.slice(start, start + width));
  return { size: list.size + items.length, chunks };
}

/** The items from `start` on. */
export function itemsOf<T>(list: List<T>, start = 0): T[] {
  const items = ([] as T[]).concat(...list.chunks.slice(Math.floor(start / width)));
  return start % width ? items.slice(start % width) : items;
}
