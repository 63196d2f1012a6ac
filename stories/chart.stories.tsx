import charts from 'virtual:planchart/charts';
import type { Meta, StoryObj } from '@storybook/react-vite';
import { useState } from 'react';
import { topOf } from '../src/inspector/ui/chart.js';
import { ChartView } from '../src/inspector/ui/chart-view.js';
import { Pane } from '../src/inspector/ui/parts.js';
import { StateDetail } from '../src/inspector/ui/state-detail.js';
import { styled } from './styled.js';

export default { title: 'Chart', decorators: [styled] } satisfies Meta;

const never = () => 0;

/** A chart in one state, with the ways out of it lit. Selecting another state moves it there. */
function InState({ kind, name }: { kind: 'run' | 'step'; name: string }) {
  const chart = charts[kind];
  const [selected, select] = useState([name]);
  const [active = name] = selected;
  const exits = chart.transitions.filter(({ from }) => topOf(from) === active);
  return (
    <div className="middle">
      <Pane name="Statechart">
        <ChartView
          kind={kind}
          chart={chart}
          active={active}
          path={exits}
          timesTaken={never}
          selected={selected}
          onSelect={select}
        />
      </Pane>
      <Pane name="Details">
        <div className="details">
          <StateDetail chart={chart} states={selected} timesTaken={never} />
        </div>
      </Pane>
    </div>
  );
}

const inState = (name: string): StoryObj => ({ render: () => <InState kind="run" name={name} /> });

export const Planning = inState('planning');
export const Executing = inState('executing');
export const Observing = inState('observing');
export const Retrying = inState('retrying');
export const Replanning = inState('replanning');
export const Undoing = inState('undoing');
export const Waiting = inState('waiting');
export const Done = inState('done');
export const Aborted = inState('aborted');

export const OneStep: StoryObj = { render: () => <InState kind="step" name="ready" /> };
