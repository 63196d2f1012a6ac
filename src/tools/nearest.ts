import { distance } from 'fastest-levenshtein';

const letters = (name: string) => name.toLowerCase().replace(/[\s_-]/g, '');
const sorted = (text: string) => [...text].sort().join('');

/**
 * The one of `names` that `name` most likely misspells, if any is close. Case, `_` and `-` count for nothing; beyond
 * those, a name of 4 letters may be one slip away, and a name of 10 letters two. Two swapped letters are one slip.
 */
export function nearest(name: string, names: Iterable<string>): string | undefined {
  const given = letters(name);
  let best: { name: string; slips: number } | undefined;
  for (const candidate of names) {
    const known = letters(candidate);
    const length = Math.max(given.length, known.length);
    const allowed = length < 4 ? 0 : length < 10 ? 1 : 2;
    if (Math.abs(given.length - known.length) > allowed) continue;
    const edits = distance(given, known);
    const slips = edits === 2 && sorted(given) === sorted(known) ? 1 : edits;
    if (slips <= allowed && (!best || slips < best.slips)) best = { name: candidate, slips };
  }
  return best?.name;
}
