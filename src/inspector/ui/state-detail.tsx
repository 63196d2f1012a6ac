import type { Chart, Transition } from './chart.js';
import { count } from './format.js';
import { Section } from './parts.js';

interface Props {
  chart: Chart;
  /** One state, or the two ends of a line. */
  states: readonly string[];
  timesTaken(transition: Transition): number;
}

/** The transitions that the drawing merges: all that leave a state, or all between two. */
export function StateDetail({ chart, states, timesTaken }: Props) {
  const list = (name: string) => {
    const transitions = chart.transitions.filter(
      ({ from, to = '' }) => from === name && (states.length === 1 || states.includes(to)),
    );
    return (
      transitions.length > 0 && (
        <Section key={name} title={`From ${name}, in order of precedence`}>
          <ol className="transitions">
            {transitions.map((transition) => {
              const { on, guard, to, actions } = transition;
              const times = timesTaken(transition);
              return (
                <li key={`${on} ${guard}`} data-taken={times > 0}>
                  <span>
                    <code>{guard ?? (transitions.length > 1 && !on ? 'otherwise' : (on ?? 'always'))}</code> →{' '}
                    {to ?? 'stays'}
                    <small>{[on && guard && `on ${on}`, ...actions].filter(Boolean).join(' · ')}</small>
                  </span>
                  {times > 0 && <b>{count(times)}×</b>}
                </li>
              );
            })}
          </ol>
        </Section>
      )
    );
  };
  return (
    <>
      <h3 className="subject">{states.join(' and ')}</h3>
      {states.length === 1 && <p>{chart.states.find(({ name }) => name === states[0])?.description}</p>}
      {states.map(list)}
    </>
  );
}
