import { useMemo } from 'react';
import { type ThreadTurn, turnOf } from '../../../machines/run/thread.js';
import { listed } from '../../../machines/text.js';
import { Badge, Prose, Scroller, Value } from './parts.js';
import { usePlayback } from './playback.js';
import { linkTo } from './source.js';

function Turn({ turn, href }: { turn: ThreadTurn; href: string | undefined }) {
  const { number, goal, status, answer, reason, steps } = turn;
  const changes = steps.flatMap(({ effect, tool, status }) => (effect === 'read' ? [] : `${tool} (${status})`));
  return (
    <li className="turn">
      <h3>
        {href ? <a href={href}>Turn {number}</a> : `Turn ${number}`} <Badge of={status} />
      </h3>
      <Prose text={goal} />
      {changes.length > 0 && <p className="quiet">Changes: {listed(changes, 10)}</p>}
      {reason && <Value of={reason.message} />}
      {answer !== undefined && <Value of={answer} />}
    </li>
  );
}

/** The conversation as this run was told of it, and then the run itself. */
export function Thread() {
  const { run, source } = usePlayback();
  const { id = '', turns = [] } = run.about.thread ?? {};
  const own = useMemo(() => turnOf(run), [run]);
  return (
    <Scroller className="thread">
      <ol>
        {turns.map((turn) => (
          <Turn key={turn.runId} turn={turn} href={linkTo(source, turn.runId)} />
        ))}
        <Turn turn={{ ...own, status: run.status }} href={undefined} />
      </ol>
      {source.list && <a href={`#${new URLSearchParams({ thread: id })}`}>All the runs of this thread</a>}
    </Scroller>
  );
}
