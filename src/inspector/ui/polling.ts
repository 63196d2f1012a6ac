import { useEffect, useMemo, useState } from 'react';
import { hasEnded } from '../../../machines/run/queries.js';
import type { Update } from '../protocol.js';
import type { Charts } from './chart.js';
import { Recording } from './recording.js';
import type { Source } from './source.js';

/**
 * Calls `look` now and again after as many ms as it resolves to, if any, until the returned function is called.
 * Polling holds none of a browser's few connections, and also notices a process that died without writing a word.
 */
export function poll(look: (signal: AbortSignal) => Promise<number | undefined>): () => void {
  const stop = new AbortController();
  async function again(): Promise<void> {
    const ms = stop.signal.aborted ? undefined : await look(stop.signal);
    if (ms !== undefined) setTimeout(again, ms);
  }
  void again();
  return () => stop.abort();
}

const followMs = 250;
/** For a run that writes faster than anyone reads, or a server that does not answer. */
const slowMs = 1500;

type News = Omit<Update, 'events'> & { seq: number; problem?: string };

/** Follows a run's journal. `news` is absent until the first reply. */
export function useRecording(source: Source, runId: string, charts: Charts) {
  const recording = useMemo(() => new Recording(charts), [charts]);
  const [news, setNews] = useState<News>();

  useEffect(() => {
    // A look that finds nothing new draws nothing.
    const tell = (change: Partial<News>) =>
      setNews((old) => {
        const next = { canAct: false, ...old, problem: undefined, ...change, seq: recording.run.seq };
        return JSON.stringify(next) === JSON.stringify(old) ? old : next;
      });
    return poll(async (signal) => {
      let isReached = false;
      try {
        const after = recording.run.seq;
        const { events, status, canAct } = await source.update(runId, after);
        if (signal.aborted) return undefined;
        isReached = true;
        recording.add(events);
        tell({ status, canAct });
        // A run that has ended may yet be deleted, or undone if it is an inner run.
        if (hasEnded(recording.run) && status !== 'running') return slowMs;
        return events.length > 200 && after > 0 ? slowMs : followMs;
      } catch (error) {
        tell({ problem: (error as Error).message });
        // A damaged journal stays damaged, but a server or a store may come back.
        return isReached ? undefined : slowMs;
      }
    });
  }, [source, runId, recording]);

  return { recording, news };
}
