import { useLayoutEffect, useMemo, useRef } from 'react';
import { itemsOf } from '../../../machines/run/list.js';
import { type ThreadTurn, turnOf } from '../../../machines/run/thread.js';
import { listed } from '../../../machines/text.js';
import { Badge, Prose, Scroller, Value } from './parts.js';
import { usePlayback } from './playback.js';
import { reveal } from './size.js';
import { linkTo } from './source.js';

function Turn({ turn, href, undone = [] }: { turn: ThreadTurn; href?: string | undefined; undone?: string[] }) {
  const { number, goal, status, answer, reason, steps } = turn;
  const changes = steps.flatMap(({ effect, tool, status }) => (effect === 'read' ? [] : `${tool} (${status})`));
  const reply = answer === undefined ? reason?.message : answer;
  return (
    <li className="turn">
      <h3>
        {href ? <a href={href}>Turn {number}</a> : `Turn ${number}`} <Badge of={status} />
      </h3>
      <div className="asked">
        <Prose text={goal} />
      </div>
      {undone.length > 0 && <p className="quiet">Undone from earlier turns: {listed(undone, 10)}</p>}
      {changes.length > 0 && <p className="quiet">Changes: {listed(changes, 10)}</p>}
      {reply !== undefined && (
        <div className="answered">{typeof reply === 'string' ? <Prose text={reply} /> : <Value of={reply} />}</div>
      )}
    </li>
  );
}

/** The conversation as this run was told of it, and then the run itself, which is in view first. */
export function Thread() {
  const { run, source } = usePlayback();
  const { id = '', turns = [] } = run.about.thread ?? {};
  const own = useMemo(() => turnOf(run), [run]);
  const undone = itemsOf(run.steps).flatMap(({ spec, phase }) =>
    spec.inherited && phase === 'undone' ? spec.tool : [],
  );
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => reveal(box.current, box.current?.querySelector('.turn:last-child')), [run.status]);
  return (
    <Scroller className="thread" ref={box}>
      <ol>
        {turns.map((turn) => (
          <Turn key={turn.runId} turn={turn} href={linkTo(source, turn.runId)} />
        ))}
        <Turn turn={{ ...own, status: run.status }} undone={undone} />
      </ol>
      {source.list && <a href={`#${new URLSearchParams({ thread: id })}`}>All the runs of this thread</a>}
    </Scroller>
  );
}
