// What a script's Date and `toLocale…` methods need of Intl, which the engine lacks.
import type { Json } from '../../machines/json.js';

const formats = new Map<string, Intl.DateTimeFormat>();

/** Minutes from a zone's time to UTC at this instant, as `getTimezoneOffset` gives them. */
export function zoneOffset(timeZone: string, epochMs: number): number {
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  formats.set(timeZone, format);
  const [, sign, hours = 0, minutes = 0] =
    /GMT(?:([+−-])(\d+):(\d+))?/.exec(format.format(Math.max(-8.64e15, Math.min(epochMs, 8.64e15)))) ?? [];
  return (sign === '+' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

/** The locale where a script names none: not the host's, as a run may be carried on by another. */
const defaultLocale = 'en-US';
const dateMethods = ['toLocaleString', 'toLocaleDateString', 'toLocaleTimeString'] as const;

/** Calls one of the methods that depend on a locale, on the value of this type that `text` stands for. */
export function callLocale(timeZone: string, [type, method, text, ...args]: Json[]): string | number {
  const value = String(text);
  const other = method === 'localeCompare' ? String(args.shift()) : '';
  const locales = (args[0] ?? defaultLocale) as string;
  const options = (args[1] ?? undefined) as object | undefined;
  if (type === 'Number') return Number(value).toLocaleString(locales, options);
  if (type === 'BigInt') return BigInt(value).toLocaleString(locales, options);
  if (method === 'localeCompare') return value.localeCompare(other, locales, options);
  const ofDate = dateMethods.find((name) => name === method);
  if (ofDate) return new Date(Number(value))[ofDate](locales, { timeZone, ...options });
  return method === 'toLocaleLowerCase' ? value.toLocaleLowerCase(locales) : value.toLocaleUpperCase(locales);
}
