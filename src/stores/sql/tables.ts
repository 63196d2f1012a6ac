import { setImmediate as yieldToRuns } from 'node:timers/promises';
import type { RunEvent } from '../../../machines/run/events.js';
import { refusal } from '../refusals.js';
import type { Batch, ListQuery, RunSummary } from '../store.js';
import { type Database, type Param, patiently } from './database.js';
import { standing } from './owner.js';
import { type BatchRow, corrupt, decodeBatches, escaped, searchable } from './rows.js';

interface LeaseRow {
  lease: string | null;
  expired: boolean | number | null;
}

interface HeadRow extends LeaseRow {
  id: string;
  seq: number;
  cancel: number;
}

interface SummaryRow extends HeadRow {
  n: number | string;
  goal: string;
  parent: string | null;
  status: Batch['status'];
  usage: string;
  created_at: number;
  updated_at: number;
}

/** Where a run stands. `id` is escaped. */
interface Head {
  id: string;
  seq: number;
  cancelRequested: boolean;
  lease: string | null;
  readonly standing: ReturnType<typeof standing>;
}

const pageRows = 1000;
/** Few enough that live runs never wait long behind a prune. */
const pruneRows = 100;

/** The statements that SQLite and PostgreSQL share. */
export function tables(db: Database) {
  const { now, text, each, contains } = db.sql;
  const [runs, goals, batches] = ['runs', 'goals', 'batches'].map((table) => `${db.schema}.${table}`);
  const texts = (...columns: string[]) => columns.map((column) => `${text(column)} as ${column}`).join(', ');
  const headColumns = `${texts('id', 'lease')}, seq, cancel, expires_at <= ${now} as expired`;
  const summaries = `select n, ${headColumns}, ${texts('goal', 'parent', 'status', 'usage')}, created_at, updated_at
    from ${runs} join ${goals} on run = n where seq > 0`;

  const select = <Row>(sql: string, ...params: Param[]) => patiently(db, () => db.select<Row>(sql, params));
  const change = (sql: string, ...params: Param[]) => patiently(db, () => db.change(sql, params));
  const standingOf = (row: LeaseRow) => standing(row.lease, Boolean(row.expired), db.local);

  const toHead = (row: HeadRow): Head => ({
    id: row.id,
    seq: row.seq,
    cancelRequested: row.cancel !== 0,
    lease: row.lease,
    get standing() {
      return standingOf(row);
    },
  });

  function toSummary(row: SummaryRow): RunSummary {
    const { status } = row;
    try {
      return {
        id: JSON.parse(`"${row.id}"`),
        goal: JSON.parse(`"${row.goal}"`),
        status: status !== 'done' && status !== 'aborted' && standingOf(row) === 'held' ? 'running' : status,
        createdAt: row.created_at,
        updatedAt: row.updated_at,
        seq: row.seq,
        usage: JSON.parse(row.usage),
        ...(row.parent !== null && { parent: JSON.parse(`"${row.parent}"`) }),
      };
    } catch {
      throw corrupt(row.id, 'its summary cannot be read');
    }
  }

  async function head(id: string): Promise<Head | undefined> {
    return (await select<HeadRow>(`select ${headColumns} from ${runs} where id = $1`, escaped(id))).map(toHead)[0];
  }

  /** Deletes a run, unless it has been claimed since it was seen. Its rows and inner runs go by cascade. */
  const remove = ({ id, lease }: Head) =>
    change(`delete from ${runs} where id = $1 and coalesce(lease, '') = $2`, id, lease ?? '');

  return {
    head,
    remove,

    /** Not retried: it is asked again at every tick. */
    async heads(ids: string[]): Promise<Head[]> {
      const sql = `select ${headColumns} from ${runs} where id in (${each('$1')})`;
      return (await db.select<HeadRow>(sql, [JSON.stringify(ids.map(escaped))])).map(toHead);
    },

    /** Takes the lease, unless the run has been claimed, renewed or appended to since it was seen. */
    take: ({ id, lease, seq }: Head, token: string, mustHaveExpired: boolean) =>
      change(
        `update ${runs} set lease = $1, expires_at = ${now} + ${db.leaseMs}
         where id = $2 and coalesce(lease, '') = $3 and seq = $4 ${mustHaveExpired ? `and expires_at <= ${now}` : ''}`,
        token,
        id,
        lease ?? '',
        seq,
      ),

    flagCancel: (id: string) => change(`update ${runs} set cancel = 1 where id = $1`, escaped(id)),

    async read(id: string, after: number): Promise<RunEvent[]> {
      // One statement, so that the head and the rows are of the same moment.
      const rows = await select<BatchRow & { head: number }>(
        `select r.seq as head, b.seq, checksum, ${texts('events')}
         from ${runs} r left join ${batches} b on run = n and b.seq > $2 where id = $1 order by b.seq`,
        escaped(id),
        after,
      );
      const [first] = rows;
      const found = first?.seq === null ? [] : rows;
      if (!first || (first.head === 0 && found.length === 0)) throw refusal('run-not-found', id);
      return decodeBatches(id, found, after, first.head);
    },

    async summary(id: string): Promise<RunSummary | undefined> {
      return (await select<SummaryRow>(`${summaries} and id = $1`, escaped(id))).map(toSummary)[0];
    },

    async list({ status, search, limit = Number.POSITIVE_INFINITY, after }: ListQuery = {}): Promise<RunSummary[]> {
      let before: Param = Number.MAX_SAFE_INTEGER;
      if (after !== undefined) {
        const [row] = await select<{ n: Param }>(`select n from ${runs} where id = $1`, escaped(after));
        if (!row) throw refusal('run-not-found', after);
        before = row.n;
      }
      const filters = ['parent is null', 'n < $1'];
      const params: Param[] = [];
      const param = (value: Param) => `$${params.push(value) + 2}`;
      if (status) filters.push(status === 'running' ? 'lease is not null' : `status = ${param(status)}`);
      for (const word of search?.match(/\S+/g) ?? []) filters.push(contains('search', param(searchable(word))));
      const sql = `${summaries} and ${filters.join(' and ')} order by n desc limit $2`;

      // Whether a lease is live is known only out here, so a page of rows can come up short.
      const found: RunSummary[] = [];
      while (found.length < limit) {
        const wanted = Math.min(Math.ceil(limit), pageRows);
        const rows: SummaryRow[] = await select(sql, before, wanted, ...params);
        found.push(...rows.map(toSummary).filter((run) => !status || run.status === status));
        if (rows.length < wanted) break;
        before = rows.at(-1)?.n ?? 0;
      }
      return found.slice(0, limit);
    },

    async delete(id: string): Promise<void> {
      const family = await select<HeadRow>(
        `with recursive family(member) as (
           select n from ${runs} where id = $1 union select n from ${runs} join family on parent_n = member
         ) select ${headColumns} from ${runs} where n in (select member from family) order by n`,
        escaped(id),
      );
      const [run, ...inner] = family.map(toHead);
      if (!run?.seq) throw refusal('run-not-found', id);
      if ([run, ...inner].some((member) => member.standing === 'held')) throw refusal('run-busy', id);
      if (!(await remove(run)) && (await head(id))) throw refusal('run-busy', id);
    },

    async prune(before: number): Promise<number> {
      const old = `parent is null and status in ('done', 'aborted') and updated_at < $1`;
      const cutoff = Math.min(before, Number.MAX_SAFE_INTEGER);
      let pruned = 0;
      for (let from: Param = 0; ; ) {
        const rows: (HeadRow & { n: Param })[] = await select(
          `select n, ${headColumns} from ${runs} where ${old} and n > $2 order by n limit ${pruneRows}`,
          cutoff,
          from,
        );
        if (rows.length === 0) return pruned;
        const idle = rows.map(toHead).filter((run) => run.standing !== 'held');
        pruned += await change(
          `delete from ${runs} where ${old} and id in (${each('$2')}) and (lease is null or lease in (${each('$3')}))`,
          cutoff,
          JSON.stringify(idle.map((run) => run.id)),
          JSON.stringify(idle.flatMap((run) => run.lease ?? [])),
        );
        from = rows.at(-1)?.n ?? 0;
        await yieldToRuns();
      }
    },
  };
}

export type Tables = ReturnType<typeof tables>;
