export const count = (value: number): string => value.toLocaleString('en');

/** With every decimal that it has, which `count` would round away. */
export const amount = (value: number): string => value.toLocaleString('en', { maximumFractionDigits: 20 });

export function duration(ms: number): string {
  if (ms < 1000) return `${Number(ms.toFixed(1))} ms`;
  const [size, unit] = ms < 60_000 ? [1000, 's'] : ms < 3_600_000 ? [60_000, 'min'] : [3_600_000, 'h'];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}

export const dollars = (usd: number): string => `$${usd > 0 && usd < 0.1 ? usd.toPrecision(2) : usd.toFixed(2)}`;

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const dateTime = (at: number): string => dates.format(at);
