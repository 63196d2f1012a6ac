// Figures, their targets, and how they are printed.

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
/** The CPU time that this process has used, on all its threads. */
export const cpuMs = () => sum(Object.values(process.cpuUsage())) / 1000;
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function shown(value) {
  if (typeof value !== 'number') return value ?? '';
  return value.toLocaleString(
    'en-US',
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

/** A Markdown table of objects, whose keys are the columns. */
export function table(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const cells = [columns, ...rows.map((row) => columns.map((column) => shown(row[column])))];
  const widths = columns.map((_, i) => Math.max(3, ...cells.map((row) => row[i].length)));
  const lines = cells.toSpliced(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return lines.map((row) => `| ${row.map((cell, i) => cell.padEnd(widths[i])).join(' | ')} |`).join('\n');
}

/**
 * A figure is `{ name, value, unit, atMost?, atLeast?, against? }`. With `against: { name, value }` the bound is on the
 * ratio of the two; `against: null` says that the rival did not run.
 */
export function judged(figure) {
  const { value, against, atMost, atLeast } = figure;
  const ratio = against ? value / against.value : undefined;
  if (atMost === undefined && atLeast === undefined) return { ...figure, ratio };
  if (against === null) return { ...figure, result: 'not compared' };
  const isMet = atMost === undefined ? (ratio ?? value) >= atLeast : (ratio ?? value) <= atMost;
  return { ...figure, ratio, result: isMet ? 'met' : 'missed' };
}

function rowOf({ name, value, unit, against, ratio, atMost, atLeast, result }) {
  const bound = `${atMost === undefined ? 'at least' : 'at most'} ${shown(atMost ?? atLeast)}`;
  return {
    Measure: name,
    Value: `${shown(value)} ${unit}`,
    Against: against && `${shown(against.value)} (${against.name})`,
    Ratio: against && `${shown(ratio)}x`,
    Target: result && (against === undefined ? `${bound} ${unit}` : `${bound}x`),
    Result: result,
  };
}

export const figureTable = (figures) => table(figures.map(rowOf));
