import chart from 'virtual:planchart/chart';
import { useSyncExternalStore } from 'react';
import { RunList } from './run-list.js';
import { RunView } from './run-view.js';
import type { Source } from './source.js';
import './styles/index.css';

function onNavigate(listener: () => void): () => void {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}

/** The viewer: the run that the address names, or else the list of runs. */
export function App({ source }: { source: Source }) {
  const hash = useSyncExternalStore(onNavigate, () => location.hash);
  const runId = new URLSearchParams(hash.slice(1)).get('run') || source.home;
  return (
    <div className="app">
      {runId ? (
        <RunView key={runId} source={source} runId={runId} chart={chart} />
      ) : (
        source.list && <RunList list={source.list} />
      )}
    </div>
  );
}
