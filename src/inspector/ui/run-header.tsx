import { useState } from 'react';
import { hasEnded } from '../../../machines/run/queries.js';
import type { RunStatus } from '../../../machines/run/result.js';
import type { RunState } from '../../../machines/run/state.js';
import { clip, plainText } from '../../../machines/text.js';
import { type Action, Actions, type Send, useCommand } from './actions.js';
import { hashOf } from './address.js';
import { Badge, Problem, Prose, Scroller } from './parts.js';
import { linkTo, type Source } from './source.js';
import { Steer } from './steer.js';
import { TopBar } from './top-bar.js';

interface Props {
  source: Source;
  /** As it stands now, wherever the scrubber is. */
  run: RunState;
  status: RunStatus | undefined;
  send: Send | undefined;
}

const cancelWarning = {
  warning: 'Cancelling aborts the run for good, and by default undoes the effects that can be undone.',
  label: 'Yes, cancel it',
};

export function RunHeader({ source, run, status, send }: Props) {
  const { id, parent, forkOf } = run.about;
  const goal = plainText(clip(run.about.goal, 2000));
  const { isBusy, problem, act } = useCommand(send);
  const [isGoalOpen, setGoalOpen] = useState(false);
  const resume: Action = { label: 'Resume', look: 'primary', run: () => act(() => ({ type: 'resume' })) };
  const cancel: Action = { label: 'Cancel run', confirm: cancelWarning, run: () => act(() => ({ type: 'cancel' })) };
  const actions = [
    ...(status === 'paused' ? [resume] : []),
    ...(run.abort ? [] : [{ label: 'Steer', run: () => setSteering(true) }, cancel]),
  ];
  const [isSteering, setSteering] = useState(false);
  const [outer, original] = [linkTo(source, parent), linkTo(source, forkOf?.id)];
  return (
    <>
      <title>{`${clip(goal, 60)} · planchart`}</title>
      <TopBar>
        {source.list && <a href={hashOf('')}>Runs</a>}
        {outer && <a href={outer}>Outer run</a>}
        {original && <a href={original}>Original run</a>}
        <h1>
          <button
            type="button"
            title="Show the whole goal"
            aria-expanded={isGoalOpen}
            onClick={() => setGoalOpen(!isGoalOpen)}
          >
            {goal}
          </button>
        </h1>
        {status && (
          <span role="status">
            <Badge of={status} />
          </span>
        )}
        <code className="quiet id">{id}</code>
        {send && !hasEnded(run) && <Actions key={`${status === 'paused'}`} actions={actions} isBusy={isBusy} />}
        {status && source.exportUrl && (
          <a className="button" href={source.exportUrl(id)} download={`${id}.html`}>
            Export
          </a>
        )}
      </TopBar>
      {isSteering && send && !hasEnded(run) && <Steer send={send} close={() => setSteering(false)} />}
      {isGoalOpen && (
        <Scroller className="goal">
          <Prose text={run.about.goal} lines={1000} />
        </Scroller>
      )}
      {status === 'paused' && run.status === 'running' && (
        <p className="notice" data-tone="crash">
          The run stopped without warning after event {run.seq}, and no process is running it. Resuming carries it on
          from there.
        </p>
      )}
      <Problem>{problem}</Problem>
    </>
  );
}
