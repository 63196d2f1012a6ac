import { crc32 } from 'node:zlib';
import { PlanchartError } from '../../../machines/errors.js';
import { type RunEvent, refuseNewer } from '../../../machines/run/events.js';
import type { Batch } from '../store.js';
import type { Append } from './database.js';

/** Text as the inside of a JSON string: most text is unchanged, and NUL and lone surrogates survive a database. */
export const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
export const unescaped = (text: string): string => JSON.parse(`"${text}"`);

/** Text as `list` searches it. A final sigma is folded, because a search may stop in the middle of a word. */
export const searchable = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[\0\p{Surrogate}]/gu, '\ufffd')
    .replaceAll('ς', 'σ');

// Seeded with the id, so that a row of another run is refused too.
const checksum = (id: string, events: string) => crc32(events, crc32(id)) | 0;

export const corrupt = (runId: string, fault: string) =>
  new PlanchartError(
    'corrupt-journal',
    `The journal of run ${JSON.stringify(runId)} is damaged: ${fault}. Restore it from a backup, or delete the run.`,
    { runId },
  );

/** One row for a batch that is not empty. */
export function encodeBatch(id: string, lease: string, { events, status, usage }: Batch): Append {
  const [first, last] = [events[0], events.at(-1)] as [RunEvent, RunEvent];
  const text = JSON.stringify(events);
  return {
    id,
    lease,
    after: first.seq - 1,
    seq: last.seq,
    checksum: checksum(id, text),
    events: text,
    status,
    usage: JSON.stringify(usage),
    firstAt: first.at,
    lastAt: last.at,
  };
}

export interface BatchRow {
  seq: number;
  checksum: number;
  events: string;
}

/** The events after `after`, from rows that must be intact, in order, and reach exactly the run's `head`. */
export function decodeBatches(runId: string, rows: BatchRow[], after: number, head: number): RunEvent[] {
  const id = escaped(runId);
  const events: RunEvent[] = [];
  let last = after;
  for (const row of rows) {
    if (checksum(id, row.events) !== row.checksum) throw corrupt(runId, `the events after ${last} fail their checksum`);
    const batch: RunEvent[] = JSON.parse(row.events);
    for (const event of batch) {
      if (events.length === 0 && event.seq <= after) continue;
      if (event.seq !== ++last) throw corrupt(runId, `event ${last} is missing or out of place`);
      events.push(event);
    }
    if (last !== row.seq) throw corrupt(runId, `event ${last} is filed as event ${row.seq}`);
  }
  if (last !== Math.max(head, after)) throw corrupt(runId, `it should end at event ${head}, and ends at ${last}`);
  refuseNewer(events[0]);
  return events;
}
