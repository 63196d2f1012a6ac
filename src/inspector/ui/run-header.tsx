import { useState } from 'react';
import type { RunStatus } from '../../../machines/run/result.js';
import { hasEnded, type RunState } from '../../../machines/run/state.js';
import { clip, plainText } from '../../../machines/text.js';
import { hashOf } from './format.js';
import { Badge, Problem } from './parts.js';
import { type Send, useCommand } from './requests.js';
import type { Source } from './source.js';
import { TopBar } from './top-bar.js';

interface Props {
  source: Source;
  /** As it stands now, wherever the scrubber is. */
  run: RunState;
  status: RunStatus | undefined;
  send: Send | undefined;
}

export function RunHeader({ source, run, status, send }: Props) {
  const { id, parent } = run.about;
  const goal = plainText(clip(run.about.goal, 2000));
  const { isBusy, problem, act } = useCommand(send);
  const [isAsking, setAsking] = useState(false);
  const canAct = send && !hasEnded(run);
  return (
    <>
      <title>{`${clip(goal, 60)} · planchart`}</title>
      <TopBar>
        {source.list && <a href={hashOf('')}>Runs</a>}
        {parent !== undefined && <a href={hashOf(parent)}>Outer run</a>}
        <h1 title={goal}>{goal}</h1>
        {status && (
          <span role="status">
            <Badge of={status} />
          </span>
        )}
        <code className="quiet id">{id}</code>
        {canAct && status === 'paused' && (
          <button
            type="button"
            className="button primary"
            disabled={isBusy}
            onClick={() => act(() => ({ type: 'resume' }))}
          >
            Resume
          </button>
        )}
        {canAct && !run.abort && (
          <button type="button" className="button" disabled={isAsking} onClick={() => setAsking(true)}>
            Cancel run
          </button>
        )}
        {source.exportUrl && (
          <a className="button" href={source.exportUrl(id)} download={`${id}.html`}>
            Export
          </a>
        )}
      </TopBar>
      {canAct && !run.abort && isAsking && (
        <p className="notice" data-tone="waiting">
          Cancelling aborts the run for good, and by default undoes the effects that can be undone.
          <button
            type="button"
            className="button danger"
            disabled={isBusy}
            onClick={() => act(() => ({ type: 'cancel' }))}
          >
            Yes, cancel it
          </button>
          <button type="button" className="button" onClick={() => setAsking(false)}>
            Keep it
          </button>
        </p>
      )}
      {status === 'paused' && run.status === 'running' && (
        <p className="notice" data-tone="crash">
          The run stopped without warning after event {run.seq}, and nobody is driving it. Resuming carries it on from
          there.
        </p>
      )}
      <Problem>{problem}</Problem>
    </>
  );
}
