import { isObject, type Json, mapValues } from './json.js';

/** Cuts text that is quoted in a message. */
export const clip = (text: string, chars = 200): string => (text.length > chars ? `${text.slice(0, chars)}…` : text);

/** The alternatives that an error offers, cut short when there are many. */
export function listed(names: readonly string[], most = 40): string {
  const shown = names.slice(0, most).map((name) => clip(name, 80));
  return names.length > most ? `${shown.join(', ')} and ${names.length - most} more` : shown.join(', ') || 'none';
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

const unitsMs = [
  ['days', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
] as const;

/** A length of time, in the largest unit that it has two of. */
export function duration(ms: number): string {
  const [unit, size] = unitsMs.find(([, size]) => ms >= 2 * size) ?? ['s', 1000];
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / size).toFixed(1)} ${unit}`;
}

/** Ends text with a full stop, unless it ends a sentence already. */
export const sentence = (text: string): string => (/[.!?…]$/.test(text) ? text : `${text}.`);

/** Text from a model or a tool, on one line and with nothing in it that a terminal would obey. */
export const plainText = (text: string): string =>
  text.replace(/[\t\n\r\u2028\u2029]+/g, ' ').replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');

export function shortened(value: Json, chars: number): Json {
  if (typeof value === 'string') return clip(value, chars);
  if (isObject(value)) return mapValues(value, (field) => shortened(field, chars));
  if (!Array.isArray(value)) return value;
  const items = value.slice(0, 20).map((item) => shortened(item, chars));
  return value.length > items.length ? [...items, `…${value.length - items.length} more`] : items;
}

/** JSON with its long texts and lists cut short, so that one large field does not hide those after it. */
export const brief = (value: Json | undefined, chars = 200): string =>
  clip(JSON.stringify(shortened(value ?? null, chars)), 20 * chars);
