import { PlanchartError } from '../../../machines/errors.js';
import { refusal } from '../refusals.js';
import type { ClaimOptions, Store } from '../store.js';
import { type Database, patiently } from './database.js';
import { GroupCommit } from './group-commit.js';
import { type Grant, SqlLease } from './lease.js';
import { contesting, dropToken, newToken } from './owner.js';
import { escaped, searchable } from './rows.js';
import { tables } from './tables.js';
import { Watch } from './watch.js';

/** A store over SQLite or PostgreSQL. */
export function sqlStore(db: Database): Store {
  const runs = tables(db);
  const commits = new GroupCommit(db);
  const watch = new Watch(db, runs, commits);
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
      const sentAt = performance.now();
      // A claim whose reply was lost changes nothing the second time, and has the lease all the same.
      if ((await runs.take(head, token, hasLapsed)) || (await runs.head(runId))?.lease === token) {
        return { runId, token, seq, sentAt, cancelRequested, contested };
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
