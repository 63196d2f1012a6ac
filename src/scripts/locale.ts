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

/**
 * Runs in the engine. To make an instant of a local time, the engine takes the offset at that time read as UTC, which is an
 * hour out for up to half a day around a change of clocks. A time that is skipped or repeated takes the earlier offset.
 */
export const localTimeSource = String.raw`(function (Native, nativeParse) {
  const offsetAt = (time) => new Native(time).getTimezoneOffset() * 60000;
  function fromLocal(local) {
    const [before, after] = [offsetAt(local - 864e5), offsetAt(local + 864e5)];
    const isAfter = before !== after && offsetAt(local + before) !== before && offsetAt(local + after) === after;
    return local + (isAfter ? after : before);
  }
  for (const unit of ['FullYear', 'Month', 'Date', 'Hours', 'Minutes', 'Seconds', 'Milliseconds']) {
    Native.prototype['set' + unit] = function (...args) {
      const local = new Native(this.getTime() - offsetAt(this.getTime()));
      return this.setTime(fromLocal(local['setUTC' + unit](...args)));
    };
  }
  const namesZone = /^[+-]?\d+(-\d\d){0,2}$|Z$|\b(UTC?|GMT|[ECMP][SD]T)\b|:\d\d(\.\d+)?\s*[+-]\d\d/i;
  function parse(text) {
    const local = namesZone.test(text) ? NaN : nativeParse(text + (/\dT\d/.test(text) ? 'Z' : ' UTC'));
    return Number.isNaN(local) ? nativeParse(text) : fromLocal(local);
  }
  const timeOf = (args) =>
    args.length > 1 ? [fromLocal(Native.UTC(...args))] : typeof args[0] === 'string' ? [parse(args[0])] : args;
  Native.parse = parse;
  globalThis.Date = Native.prototype.constructor = new Proxy(Native, {
    construct: (_, args, type) => Reflect.construct(Native, timeOf(args), type),
  });
})(Date, Date.parse)`;
