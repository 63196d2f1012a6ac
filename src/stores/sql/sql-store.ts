import { PlanchartError } from '../../../machines/errors.js';
import type { RunEvent } from '../../../machines/run/events.js';
import { refusal } from '../refusals.js';
import type { ClaimOptions, Store } from '../store.js';
import { type Database, patiently } from './database.js';
import { GroupCommit } from './group-commit.js';
import { type Grant, SqlLease } from './lease.js';
import { dropToken, newToken } from './owner.js';
import { escaped, searchable } from './rows.js';
import { tables } from './tables.js';
import { Watch } from './watch.js';

/** A store over SQLite or PostgreSQL. */
export function sqlStore(db: Database): Store {
  const runs = tables(db);
  const commits = new GroupCommit(db);
  const watch = new Watch(db, runs, commits);
  /** The journal that a claim has just checked. Its driver reads it next, and is spared a second pass. */
  let checked: { lease: SqlLease; events: RunEvent[] } | undefined;
  let closing: Promise<void> | undefined;

  async function create(runId: string, token: string, { goal, parent }: NonNullable<ClaimOptions['create']>) {
    const write = {
      kind: 'create' as const,
      id: escaped(runId),
      lease: token,
      goal: escaped(goal),
      search: `${searchable(runId)}\u001f${searchable(goal)}`,
      parent: parent === undefined ? null : escaped(parent),
    };
    for (;;) {
      const sentAt = await commits.add(write);
      if (sentAt !== undefined) return { runId, token, seq: 0, sentAt, cancelRequested: false, contested: false };
      const head = await runs.head(runId);
      if (head?.seq) throw refusal('run-exists', runId);
      if (head?.standing === 'held') throw refusal('run-busy', runId);
      // Its maker died before the first event.
      if (head) await runs.remove(head);
    }
  }

  async function take(runId: string, token: string): Promise<Grant & { events: RunEvent[] }> {
    for (;;) {
      const head = await runs.head(runId);
      if (!head) throw refusal('run-not-found', runId);
      const { seq, standing, cancelRequested } = head;
      if (seq > 0 && standing === 'held') throw refusal('run-busy', runId);
      // Read before anything is written, so that a journal that is refused is left as it was.
      const events = await runs.read(runId, 0);
      const contested = standing === 'lapsed';
      const sentAt = performance.now();
      // A claim whose reply was lost changes nothing the second time, and has the lease all the same.
      if ((await runs.take(head, token, contested)) || (await runs.head(runId))?.lease === token) {
        return { runId, token, seq, sentAt, cancelRequested, contested, events };
      }
    }
  }

  /** A release that was not awaited still comes before whatever is asked next. */
  function ready(id?: string): Promise<void> | undefined {
    if (closing) throw new PlanchartError('store-failed', 'This store has been closed. Open another.');
    return id === undefined ? undefined : watch.leases.get(id)?.releasing;
  }

  const scrub = () => patiently(db, () => db.scrub?.());

  return {
    async claim(id, options) {
      await ready(id);
      const token = newToken();
      try {
        if (options.create) {
          const grant = await create(id, token, options.create);
          ready();
          return watch.keep(new SqlLease(watch, grant, options));
        }
        const grant = await take(id, token);
        ready();
        const lease = watch.keep(new SqlLease(watch, grant, options));
        checked = { lease, events: grant.events };
        return lease;
      } catch (error) {
        dropToken(token);
        throw error;
      }
    },
    async read(id, after = 0) {
      await ready(id);
      const from = Math.min(Math.max(Math.floor(after), 0), 2 ** 31 - 1);
      if (checked?.lease.runId !== id) return runs.read(id, from);
      const { lease, events } = checked;
      checked = undefined;
      return lease.held() && lease.seq === events.length ? events.slice(from) : runs.read(id, from);
    },
    async summary(id) {
      await ready(id);
      return runs.summary(id);
    },
    async list(query) {
      ready();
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
      // The driver's next poll finds the flag if this is lost.
      await db.announceCancel?.(escaped(id)).catch(() => {});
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
