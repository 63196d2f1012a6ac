import { clip } from '../../../machines/text.js';
import type { ListQuery, RunSummary } from '../../stores/store.js';
import { isUnused, openStore } from '../database.js';
import type { StoreFlags } from '../flags.js';
import { note, print, safeJson, safeLine, shellWord } from '../output.js';
import { dollars } from '../report.js';

const pageRuns = 50;

/** In local time, as in 2027-01-31 09:05. Loading a locale's formats would double the time that `list` takes. */
const timeOf = (at: number): string =>
  new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace('T', ' ');

const rowOf = ({ id, status, updatedAt, usage, goal }: RunSummary): string[] => [
  safeLine(id),
  status,
  timeOf(updatedAt),
  String(usage.toolCalls),
  usage.usd === undefined ? '-' : dollars(usage.usd),
  safeLine(clip(goal)),
];

async function table(runs: RunSummary[]): Promise<string> {
  const rows = [['RUN', 'STATUS', 'UPDATED', 'CALLS', 'COST', 'GOAL'], ...runs.map(rowOf)];
  const widths = [0, 1, 2, 3, 4].map((at) => rows.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0));
  const lines = rows.map((row) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join('  '));
  if (!process.stdout.isTTY) return lines.join('\n');
  const { fit } = await import('../frame.js');
  return lines.map((line) => fit(line, process.stdout.columns || 80)).join('\n');
}

export async function list(flags: ListQuery & StoreFlags & { json?: boolean }): Promise<void> {
  const { status, search, after, json, limit = json ? Infinity : pageRuns } = flags;
  const found = isUnused(flags) ? [] : await (await openStore(flags)).list({ status, search, after, limit: limit + 1 });
  const runs = found.slice(0, limit);
  if (json) await print(safeJson(runs));
  else if (runs.length) await print(await table(runs));
  else note(status || search || after ? 'No run matches.' : 'There are no runs yet. Start one with: planchart run');
  if (found.length > limit)
    note(`There are more: add --after ${shellWord(runs.at(-1)?.id ?? '')}, or a higher --limit.`);
}
