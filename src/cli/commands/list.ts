import { clip } from '../../../machines/text.js';
import type { ListQuery, RunSummary } from '../../stores/store.js';
import { isUnused, openStore } from '../database.js';
import type { StoreFlags } from '../flags.js';
import { note, print, safeJson, safeLine, shellWord } from '../output.js';
import { dollars, timeOf } from '../report.js';

const pageRuns = 50;

const rowOf = ({ id, status, updatedAt, usage, goal }: RunSummary): string[] => [
  safeLine(id),
  status,
  timeOf(updatedAt).slice(0, -3),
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
  const { status, search, thread, after, json, limit = json ? Infinity : pageRuns } = flags;
  const found = isUnused(flags)
    ? []
    : await (await openStore(flags)).list({ status, search, thread, after, limit: limit + 1 });
  const runs = found.slice(0, limit);
  if (json) await print(safeJson(runs));
  else if (runs.length) await print(await table(runs));
  else
    note(
      status || search || thread || after ? 'No run matches.' : 'There are no runs yet. Start one with: planchart run',
    );
  if (found.length > limit)
    note(`There are more: add --after ${shellWord(runs.at(-1)?.id ?? '')}, or a higher --limit.`);
}
