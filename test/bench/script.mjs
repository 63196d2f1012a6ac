// Sections that are standalone scripts, which print JSON lines of { name, value, unit, target }.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { node, pathOf } from './contest.mjs';

const isOnPath = (program) =>
  (process.env.PATH ?? '').split(delimiter).some((folder) => existsSync(join(folder, program)));

/** Runs a script if the programs that it needs are installed. Its targets are upper bounds. */
export function scripted(file, programs, { quick }) {
  const missing = programs.filter((program) => !isOnPath(program));
  if (missing.length) return { note: `Left out: put ${missing.join(' and ')} on PATH.` };
  const lines = node([pathOf(file), ...(quick ? ['--quick'] : [])])
    .stdout.trim()
    .split('\n');
  return {
    figures: lines.map((line) => JSON.parse(line)).map(({ target, ...figure }) => ({ ...figure, atMost: target })),
  };
}
