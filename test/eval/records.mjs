import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The records of one JSON Lines file of the public data. */
export const readRecords = (folder, name) =>
  readFileSync(join(folder, `${name}.jsonl`), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
