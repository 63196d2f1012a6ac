import { ChartView } from './chart-view.js';
import { Pane } from './parts.js';
import { usePlayback } from './playback.js';

export function ChartPane() {
  const { recording, entry, run, focus, setFocus } = usePlayback();
  const moves = entry.path.filter(({ to }) => to);
  const route = (
    <p className="route">
      <span>{moves[0]?.from ?? (moves.length ? 'any state' : entry.state)}</span>
      {moves.map(({ from, to, guard }) => (
        <span key={`${from} ${to}`}>
          {guard && <code>{guard}</code>} → {to}
        </span>
      ))}
    </p>
  );
  return (
    <Pane name="Statechart" tools={route}>
      <ChartView
        chart={recording.chart}
        active={entry.state}
        path={entry.path}
        timesTaken={(transition) => recording.timesTaken(transition, run.seq)}
        selected={focus?.states}
        onSelect={(states) => setFocus(`${states}` === `${focus?.states}` ? undefined : { states })}
      />
    </Pane>
  );
}
