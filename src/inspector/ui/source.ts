import type { Archive, Command, RunPage, Update } from '../protocol.js';
import { hashOf } from './address.js';

/** Where the page gets runs from. An export has only `update`. */
export interface Source {
  update(runId: string, after: number): Promise<Update>;
  list?(query: { search: string; status: string; thread: string; after: string }): Promise<RunPage>;
  send?(runId: string, command: Command): Promise<unknown>;
  exportUrl?(runId: string): string;
  /** The only runs that it has, if it is an export. The first is shown when the address names none. */
  runIds?: string[];
}

/** The link to another run, unless this is an export that lacks it. */
export const linkTo = ({ runIds }: Source, runId: string | undefined): string | undefined =>
  runId === undefined || runIds?.includes(runId) === false ? undefined : hashOf(runId);

export function serverSource(token: string): Source {
  const urlOf = (path: string, query: Record<string, string>) => `${path}?${new URLSearchParams({ token, ...query })}`;
  async function call<Reply>(url: string, init?: RequestInit): Promise<Reply> {
    const response = await fetch(url, init).catch(() => {
      throw new Error('The inspector does not answer. If it has stopped, start it again and open its new URL.');
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
  return {
    update: (run, after) => call(urlOf('/events', { run, after: `${after}` })),
    list: (query) => call(urlOf('/runs', query)),
    send: (run, command) => call(urlOf('/command', { run }), { method: 'POST', body: JSON.stringify(command) }),
    exportUrl: (run) => urlOf('/export', { run }),
  };
}

export const archiveSource = (archive: Archive): Source => ({
  runIds: archive.map(({ id }) => id),
  async update(runId, after) {
    const run = archive.find(({ id }) => id === runId);
    return { events: run?.events.slice(after) ?? [], status: run?.status, canAct: false };
  },
});
