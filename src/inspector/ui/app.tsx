import charts from 'virtual:planchart/charts';
import { useAddress } from './address.js';
import { RunList } from './run-list.js';
import { RunView } from './run-view.js';
import type { Source } from './source.js';

/** The viewer: the run that the address names, or else the list of runs. */
export function App({ source }: { source: Source }) {
  const runId = useAddress().get('run') || source.runIds?.[0];
  return (
    <div className="app">
      {runId ? (
        <RunView key={runId} source={source} runId={runId} charts={charts} />
      ) : (
        source.list && <RunList list={source.list} />
      )}
    </div>
  );
}
