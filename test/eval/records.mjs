import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const fileOf = (name) => (name.endsWith('.json') ? name : `${name}.jsonl`);

/** The records of one JSON Lines file of the public data. A JSON file is one record. */
export function readRecords(folder, name) {
  const text = readFileSync(join(folder, fileOf(name)), 'utf8').trim();
  return (name.endsWith('.json') ? [text] : text.split('\n')).map((line) => JSON.parse(line));
}
