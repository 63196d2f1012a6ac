// A number reaches the tool digit for digit, or the arguments are refused.
import { isNumber } from 'lossless-json';
import { isRounded, setOwn } from '../../machines/json.js';
import type { Path } from '../../machines/plan/pointer.js';
import { clip } from '../../machines/text.js';
import { holdsDigits } from './parse-json.js';
import { type Holder, type SchemaNode, valueAt, walk } from './schema-node.js';
import type { Issue } from './tool.js';
import { copy } from './validator.js';

/** Text that `Number` would read, in JSON's notation, if it is long or large enough to be at risk. */
function longNumberIn(text: string): string | undefined {
  if (!/^\s*[+-]?(?:[\d.]{16}|[\d.]+e[+-]?\d\d|0x[\da-f]{14})/i.test(text)) return undefined;
  const trimmed = text.trim();
  if (/^0x[\da-f]{1,256}$/i.test(trimmed)) return String(BigInt(trimmed));
  const json = trimmed
    .replace(/^\+?(-?)0*(?=\d)/, '$1')
    .replace(/^\+?(-?)\./, (_, sign) => `${sign}0.`)
    .replace(/\.(?!\d)/, '');
  return isNumber(json) ? json : undefined;
}

/** An argument whose digits, given as text, no JavaScript number can hold. */
export interface LongNumber {
  path: Path;
  text: string;
}

const cannotHold = ({ path, text }: LongNumber): Issue => ({
  path,
  message: `The tool takes this as a JavaScript number, which would turn ${clip(text)} into ${Number(text)}`,
});

/**
 * Looks at the numbers in arguments, before their schema does. Where it wants a number, digits that are known to be exact
 * because they came as text become one, in a copy.
 */
export function readNumbers(
  given: unknown,
  root: SchemaNode,
  sendsDigits: boolean,
): { args: unknown; long: LongNumber[]; issues: Issue[] } {
  const issues: Issue[] = [];
  const long: LongNumber[] = [];
  let args = given;
  walk(given, root, (holder, key, node, path) => {
    const value = holder[key];
    if (isRounded(value)) {
      const message = `${value} is too large for a JavaScript number, and may have been rounded. Give its exact digits as text`;
      issues.push({ path: [...path, key], message });
    }
    if (typeof value !== 'string') return;
    const digits = longNumberIn(value);
    if (digits === undefined) return;
    const { types } = node.at(key);
    const wantsNumber = types.has('number') && !types.has('string');
    if (!holdsDigits(digits)) {
      const found = { path: [...path, key], text: value };
      if (wantsNumber && !sendsDigits) issues.push(cannotHold(found));
      else long.push(found);
    } else if (wantsNumber && isRounded(Number(digits))) {
      if (args === given) args = copy(given);
      setOwn<unknown>(valueAt(args, path) as Holder, String(key), Number(digits));
    }
  });
  return { args, long, issues };
}

/** The long numbers that a schema's transform has rounded, wherever in `input` it put them. */
export function roundedNumbers(long: LongNumber[], input: unknown, root: SchemaNode): Issue[] {
  const changed = long.filter(({ path, text }) => valueAt(input, path) !== text);
  if (changed.length === 0) return [];
  const values = new Set<unknown>();
  walk({ input }, root, (holder, key) => values.add(holder[key]));
  return changed.filter(({ text }) => values.has(Number(text))).map(cannotHold);
}
