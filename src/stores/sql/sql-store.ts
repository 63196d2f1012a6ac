import { setTimeout as sleep } from 'node:timers/promises';
import { PlanchartError } from '../../../machines/errors.js';
import { checkQuery } from '../query.js';
import { refusal, threadBusy } from '../refusals.js';
import type { ClaimOptions, Store } from '../store.js';
import { type Database, patiently } from './database.js';
import { GroupCommit } from './group-commit.js';
import { type Grant, SqlLease } from './lease.js';
import { contesting, dropToken, newToken } from './owner.js';
import { escaped, searchable, unescaped } from './rows.js';
import { tables } from './tables.js';
import { Watch } from './watch.js';

const leasePollMs = 500;

/** A store over SQLite or PostgreSQL. */
export function sqlStore(db: Database): Store {
  const runs = tables(db);
  const commits = new GroupCommit(db);
  const watch = new Watch(db, runs, commits);
  let closing: Promise<void> | undefined;

  /** Frees a thread, given escaped, of another run that nobody drives any more. Rejects if somebody does. */
  async function makeWay(runId: string, thread: string | null) {
    if (thread === null) return;
    const holder = await runs.turnHolder(thread);
    if (!holder || holder.id === escaped(runId)) return;
    const { standing } = holder;
    const other = unescaped(holder.id);
    const releasing = ready(other);
    if (releasing) await releasing;
    else if (standing !== 'held') await runs.endTurn(holder, standing === 'lapsed');
    else throw threadBusy(runId, unescaped(thread), other);
  }

  async function create(runId: string, token: string, run: NonNullable<ClaimOptions['create']>): Promise<Grant> {
    const { goal, parent, thread, meta } = run;
    const write = {
      kind: 'create' as const,
      id: escaped(runId),
      lease: token,
      goal: escaped(goal),
      search: `${searchable(runId)}\u001f${searchable(goal)}`,
      parent: parent === undefined ? null : escaped(parent),
      thread: thread === undefined ? null : escaped(thread),
      meta: meta === undefined ? null : JSON.stringify(meta),
    };
    for (;;) {
      const sentAt = await commits.add(write);
      if (sentAt !== undefined) {
        return { runId, token, seq: 0, sentAt, cancelRequested: false, contested: false, steers: [] };
      }
      const head = await runs.head(runId);
      if (head?.seq) throw refusal('run-exists', runId);
      if (head?.standing === 'held') throw refusal('run-busy', runId);
      // Its maker died before the first event.
      if (head) await runs.remove(head);
      await makeWay(runId, write.thread);
    }
  }

  async function take(runId: string, own: string): Promise<Grant> {
    for (;;) {
      const head = await runs.head(runId);
      if (!head) throw refusal('run-not-found', runId);
      const { seq, standing, cancelRequested } = head;
      if (seq === 0) throw refusal('run-not-found', runId);
      if (standing === 'held') throw refusal('run-busy', runId);
      const hasLapsed = standing === 'lapsed';
      // Until a driver has put it in the journal, only the token says that the old owner may still make its calls.
      const contested = hasLapsed || head.lease?.endsWith(contesting(seq)) === true;
      const token = contested ? contesting(seq, own) : own;
      const steers = head.steers > 0 ? await runs.inbox(runId) : [];
      const sentAt = performance.now();
      // A claim whose reply was lost changes nothing the second time, and has the lease all the same.
      if ((await runs.take(head, token, hasLapsed)) || (await runs.head(runId))?.lease === token) {
        return { runId, token, seq, sentAt, cancelRequested, contested, steers };
      }
      await makeWay(runId, head.thread);
    }
  }

  /** A release that was not awaited still comes before whatever is asked next. */
  function ready(id?: string): Promise<void> | undefined {
    if (closing) throw new PlanchartError('store-failed', 'This store has been closed. Open another.');
    return id === undefined ? undefined : watch.leases.get(id)?.releasing;
  }

  // The driver's next poll finds the news if this is lost.
  const alertDriver = (id: string) => db.alertDriver?.(escaped(id)).catch(() => {});
  const scrub = () => patiently(db, () => db.scrub?.());

  return {
    async claim(id, options) {
      await ready(id);
      await runs.upgrade();
      const token = newToken();
      try {
        const grant = await (options.create ? create(id, token, options.create) : take(id, token));
        ready();
        return watch.keep(new SqlLease(watch, grant, options));
      } catch (error) {
        dropToken(token);
        throw error;
      }
    },
    async read(id, after = 0) {
      await ready(id);
      return runs.read(id, Math.min(Math.max(Math.floor(after), 0), 2 ** 31 - 1));
    },
    async summary(id) {
      await ready(id);
      return runs.summary(id);
    },
    async list(query = {}) {
      ready();
      checkQuery(query);
      return runs.list(query);
    },
    async changed(id, after, signal) {
      ready();
      await watch.changed(id, after, signal);
    },
    async requestCancel(id) {
      ready();
      if (!(await runs.flagCancel(id))) throw refusal('run-not-found', id);
      watch.leases.get(id)?.hearCancel();
      await alertDriver(id);
    },
    async steer(id, text) {
      ready();
      await runs.upgrade();
      const number = await runs.steer(id, text);
      await Promise.all([watch.deliverSteers(id), alertDriver(id)]);
      return number;
    },
    async awaitLease(id, signal) {
      await ready(id);
      const seen = await runs.foreignLease(id);
      if (seen === undefined) return;
      do await sleep(Math.min(db.leaseMs / 8, leasePollMs), undefined, { signal }).catch(() => {});
      while (!signal.aborted && !closing && (await runs.foreignLease(id)) === seen);
    },
    async delete(id) {
      await ready(id);
      await runs.delete(id);
      await scrub();
    },
    async prune({ before }) {
      ready();
      // PostgreSQL would take NaN to be later than every time.
      const pruned = before > 0 ? await runs.prune(before) : 0;
      if (pruned > 0) await scrub();
      return pruned;
    },
    close() {
      closing ??= watch.close().then(() => db.close());
      return closing;
    },
  };
}
