import { setImmediate as yieldToRuns } from 'node:timers/promises';
import type { Json, JsonObject } from '../../../machines/json.js';
import type { RunEvent } from '../../../machines/run/events.js';
import { hasFields } from '../query.js';
import { refusal } from '../refusals.js';
import type { Batch, ListQuery, RunSummary } from '../store.js';
import { type Database, type Param, patiently } from './database.js';
import { isOwn, revoked, standing } from './owner.js';
import { type BatchRow, corrupt, decodeBatches, escaped, searchable, unescaped } from './rows.js';
import { firstBatch, metaInBatch } from './upgrade.js';

interface LeaseRow {
  lease: string | null;
  expired: boolean | number | null;
}

interface HeadRow extends LeaseRow {
  id: string;
  seq: number;
  cancel: number;
  thread?: string | null;
  steers?: number | null;
}

interface SummaryRow extends HeadRow {
  n: number | string;
  goal: string;
  parent: string | null;
  status: Batch['status'];
  usage: string;
  created_at: number;
  updated_at: number;
  meta: string | null;
}

/** Where a run stands. `id` and `thread` are escaped. */
interface Head {
  id: string;
  seq: number;
  thread: string | null;
  cancelRequested: boolean;
  /** How many texts its inbox holds. */
  steers: number;
  lease: string | null;
  readonly standing: ReturnType<typeof standing>;
}

/** What to select, where the layouts differ. */
interface Layout {
  heads: string;
  thread: string;
  /** A text that holds the run's `meta`. */
  meta: string;
  parseMeta(text: string): Json | undefined;
}

const pageRows = 1000;
/** Few enough that live runs never wait long behind a prune. */
const pruneRows = 100;

/** Texts that a `meta` with these fields must contain. They narrow a search down, and `hasFields` has the last word. */
const traces = (fields: JsonObject = {}) =>
  Object.entries(fields).map(
    ([name, value]) => `${JSON.stringify(name)}:${typeof value === 'object' ? '' : JSON.stringify(value)}`,
  );

/** The statements that SQLite and PostgreSQL share. */
export function tables(db: Database) {
  const { now, text, each, contains } = db.sql;
  const [runs, goals, batches, metas, steers] = ['runs', 'goals', 'batches', 'metas', 'steers'].map(
    (table) => `${db.schema}.${table}`,
  );
  const texts = (...columns: string[]) => columns.map((column) => `${text(column)} as ${column}`).join(', ');
  const headColumns = `${texts('id', 'lease')}, seq, cancel, expires_at <= ${now} as expired`;
  const current: Layout = {
    heads: `select ${headColumns}, ${texts('thread')}, (select max(number) from ${steers} where run = n) as steers
      from ${runs}`,
    thread: 'thread',
    meta: `(select meta from ${metas} where run = n)`,
    parseMeta: JSON.parse,
  };
  const first: Layout = {
    heads: `select ${headColumns} from ${runs}`,
    thread: 'cast(null as text)',
    meta: firstBatch(db.schema),
    parseMeta: metaInBatch,
  };
  const layoutNow = async () => ((await patiently(db, () => db.isCurrent())) ? current : first);
  const summaries = ({ thread, meta }: Layout) =>
    `select n, ${headColumns}, ${texts('goal', 'parent', 'status', 'usage')}, created_at, updated_at,
       ${text(thread)} as thread, ${text(meta)} as meta
     from ${runs} join ${goals} on run = n where seq > 0`;
  let upgrading: Promise<void> | undefined;

  const select = <Row>(sql: string, ...params: Param[]) => patiently(db, () => db.select<Row>(sql, params));
  const change = (sql: string, ...params: Param[]) => patiently(db, () => db.change(sql, params));
  const standingOf = (row: LeaseRow) => standing(row.lease, Boolean(row.expired), db.local);

  const toHead = (row: HeadRow): Head => ({
    id: row.id,
    seq: row.seq,
    thread: row.thread ?? null,
    cancelRequested: row.cancel !== 0,
    steers: row.steers ?? 0,
    lease: row.lease,
    get standing() {
      return standingOf(row);
    },
  });

  function toSummary(row: SummaryRow, { parseMeta }: Layout): RunSummary {
    const { status } = row;
    try {
      const meta = row.meta === null ? undefined : parseMeta(row.meta);
      return {
        id: unescaped(row.id),
        goal: unescaped(row.goal),
        status: status !== 'done' && status !== 'aborted' && standingOf(row) === 'held' ? 'running' : status,
        createdAt: row.created_at,
        updatedAt: row.updated_at,
        seq: row.seq,
        usage: JSON.parse(row.usage),
        ...(row.parent !== null && { parent: unescaped(row.parent) }),
        ...(typeof row.thread === 'string' && { thread: unescaped(row.thread) }),
        ...(meta !== undefined && { meta }),
      };
    } catch {
      throw corrupt(row.id, 'its summary cannot be read');
    }
  }

  async function head(id: string): Promise<Head | undefined> {
    return (await select<HeadRow>(`${current.heads} where id = $1`, escaped(id))).map(toHead)[0];
  }

  /** Deletes a run, unless it has been claimed since it was seen. Its rows and inner runs go by cascade. */
  const remove = ({ id, lease }: Head) =>
    change(`delete from ${runs} where id = $1 and coalesce(lease, '') = $2`, id, lease ?? '');

  return {
    head,
    remove,

    /** While another process may be driving a run: a value that changes whenever its lease is renewed. */
    async foreignLease(id: string): Promise<string | undefined> {
      const [row] = await select<HeadRow & { expires_at: number }>(
        `select ${headColumns}, expires_at from ${runs} where id = $1`,
        escaped(id),
      );
      return row && !isOwn(row.lease) && standingOf(row) === 'held' ? `${row.lease} ${row.expires_at}` : undefined;
    },

    /** Comes before a claim or a steer, and nothing else: a reader leaves the tables fit for the version that wrote them. */
    upgrade(): Promise<void> {
      upgrading ??= patiently(db, async () => {
        if (!(await db.isCurrent())) await db.upgrade();
      }).finally(() => {
        upgrading = undefined;
      });
      return upgrading;
    },

    /** Not retried: it is asked again at every tick. */
    async heads(ids: string[]): Promise<Head[]> {
      const sql = `${((await db.isCurrent()) ? current : first).heads} where id in (${each('$1')})`;
      return (await db.select<HeadRow>(sql, [JSON.stringify(ids.map(escaped))])).map(toHead);
    },

    /** Takes the lease, unless the run has been claimed, renewed or appended to since it was seen, or its thread is in use. */
    take: ({ id, lease, seq }: Head, token: string, mustHaveExpired: boolean) =>
      change(
        `update ${runs} as r set lease = $1, expires_at = ${now} + ${db.leaseMs}, turn = thread
         where id = $2 and coalesce(lease, '') = $3 and seq = $4 ${mustHaveExpired ? `and expires_at <= ${now}` : ''}
         and not exists (select 1 from ${runs} other where other.turn = r.thread and other.n <> r.n)`,
        token,
        id,
        lease ?? '',
        seq,
      ),

    flagCancel: (id: string) => change(`update ${runs} set cancel = 1 where id = $1`, escaped(id)),

    /** The run that has, or last had and did not give back, the turn in a thread. */
    async turnHolder(thread: string): Promise<Head | undefined> {
      return (await select<HeadRow>(`${current.heads} where turn = $1`, thread)).map(toHead)[0];
    },

    /** Takes the turn from a run that nobody drives. An owner who may yet wake loses the lease too, and so cannot go on. */
    endTurn: ({ id, lease }: Head, hasLapsed: boolean) =>
      change(
        `update ${runs} set turn = null, lease = $1
         where id = $2 and coalesce(lease, '') = $3 ${hasLapsed ? `and expires_at <= ${now}` : ''}`,
        hasLapsed ? revoked : lease,
        id,
        lease ?? '',
      ),

    async inbox(id: string): Promise<string[]> {
      const sql = `select ${texts('message')} from ${runs} join ${steers} on run = n where id = $1 order by number`;
      return (await select<{ message: string }>(sql, escaped(id))).map(({ message }) => unescaped(message));
    },

    async steer(id: string, message: string): Promise<number> {
      // Marks the row, so that a statement that is sent again adds no second one.
      const token = crypto.randomUUID();
      const own = `select number from ${steers} where run = n and token = $2`;
      const insert = `insert into ${steers}
        select n, (select coalesce(max(number), 0) + 1 from ${steers} where run = n), $2, $3 from ${runs}
        where id = $1 and not exists (${own}) on conflict do nothing`;
      for (;;) {
        await patiently(db, () => db.change(insert, [escaped(id), token, escaped(message)], true));
        const [row] = await select<{ number: number | null }>(
          `select (${own}) as number from ${runs} where id = $1`,
          escaped(id),
          token,
        );
        if (!row) throw refusal('run-not-found', id);
        // Otherwise a rival took the number.
        if (row.number !== null) return row.number;
      }
    },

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
      const layout = await layoutNow();
      const [row] = await select<SummaryRow>(`${summaries(layout)} and id = $1`, escaped(id));
      return row && toSummary(row, layout);
    },

    async list(query: ListQuery): Promise<RunSummary[]> {
      const { status, search, thread, meta, limit = Number.POSITIVE_INFINITY, after } = query;
      const layout = await layoutNow();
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
      if (thread !== undefined) filters.push(`${layout.thread} = ${param(escaped(thread))}`);
      for (const trace of traces(meta)) filters.push(contains(layout.meta, param(trace)));
      const sql = `${summaries(layout)} and ${filters.join(' and ')} order by n desc limit $2`;

      // Whether a lease is live, or a `meta` matches, is known only out here, so a page of rows can come up short.
      const found: RunSummary[] = [];
      for (let size = Math.ceil(limit); found.length < limit; size *= 2) {
        const wanted = Math.min(size, pageRows);
        const rows: SummaryRow[] = await select(sql, before, wanted, ...params);
        const page = rows.map((row) => toSummary(row, layout));
        found.push(...page.filter((run) => (!status || run.status === status) && hasFields(run.meta, meta)));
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
