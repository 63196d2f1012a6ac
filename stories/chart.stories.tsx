import chart from 'virtual:planchart/chart';
import type { Meta, StoryObj } from '@storybook/react-vite';
import { useState } from 'react';
import { ChartView } from '../src/inspector/ui/chart-view.js';
import { Pane } from '../src/inspector/ui/parts.js';
import { StateDetail } from '../src/inspector/ui/state-detail.js';
import { styled } from './styled.js';

export default { title: 'Chart', decorators: [styled] } satisfies Meta;

const never = () => 0;

/** The chart in one state, with the ways out of it lit. */
function InState({ name }: { name: string }) {
  const [selected, select] = useState([name]);
  const exits = chart.transitions.filter(({ from }) => from === name);
  return (
    <div className="middle">
      <Pane name="Statechart">
        <ChartView chart={chart} active={name} path={exits} timesTaken={never} selected={selected} onSelect={select} />
      </Pane>
      <Pane name="Details">
        <div className="details">
          <StateDetail chart={chart} states={selected} timesTaken={never} />
        </div>
      </Pane>
    </div>
  );
}

const inState = (name: string): StoryObj => ({ render: () => <InState name={name} /> });

export const Opening = inState('opening');
export const Deciding = inState('deciding');
export const Budgeting = inState('budgeting');
export const Planning = inState('planning');
export const Replanning = inState('replanning');
export const Reviewing = inState('reviewing');
export const Executing = inState('executing');
export const Preparing = inState('preparing');
export const Observing = inState('observing');
export const Retrying = inState('retrying');
export const Reconciling = inState('reconciling');
export const Recovering = inState('recovering');
export const Verifying = inState('verifying');
export const Undoing = inState('undoing');
export const Closing = inState('closing');
export const Waiting = inState('waiting');
export const Done = inState('done');
export const Aborted = inState('aborted');
