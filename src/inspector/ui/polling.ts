import { useEffect, useMemo, useState } from 'react';
import { hasEnded } from '../../../machines/run/state.js';
import type { Update } from '../protocol.js';
import type { Chart } from './chart.js';
import { Recording } from './recording.js';
import type { Source } from './source.js';

/**
 * Calls `look` now and then again, until it resolves to false or the returned function is called. Polling holds none of a
 * browser's few connections, and also notices a driver that died without writing a word.
 */
export function poll(look: (signal: AbortSignal) => Promise<boolean>, everyMs: number): () => void {
  const stop = new AbortController();
  async function again(): Promise<void> {
    if (!stop.signal.aborted && (await look(stop.signal))) setTimeout(again, everyMs);
  }
  void again();
  return () => stop.abort();
}

const followMs = 250;

type News = Omit<Update, 'events'> & { seq: number; problem?: string };

/** Follows a run's journal. `news` is absent until the first reply. */
export function useRecording(source: Source, runId: string, chart: Chart) {
  const recording = useMemo(() => new Recording(chart), [chart]);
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
        const { events, status, canAct } = await source.update(runId, recording.run.seq);
        if (signal.aborted) return false;
        isReached = true;
        recording.add(events);
        tell({ status, canAct });
        // An inner run that is done may yet be undone.
        return !hasEnded(recording.run) || status === 'running' || recording.run.about.parent !== undefined;
      } catch (error) {
        tell({ problem: (error as Error).message });
        // A damaged journal stays damaged, but a server or a store may come back.
        return !isReached;
      }
    }, followMs);
  }, [source, runId, recording]);

  return { recording, news };
}
