import { type Chart, type State, type Transition, topOf } from './chart.js';
import { count } from './format.js';
import { Section } from './parts.js';

interface Props {
  chart: Chart;
  /** One top-level state, or the two ends of a line. */
  states: readonly string[];
  timesTaken(transition: Transition): number;
}

/** The transitions that the drawing merges: all that leave a state or its children, or all between two states. */
export function StateDetail({ chart, states, timesTaken }: Props) {
  const tops = chart.states.filter(({ name }) => states.includes(name));
  const isLine = states.length > 1;
  const list = ({ name, description }: State) => {
    const rivals = chart.transitions.filter(({ from }) => from === name);
    const shown = rivals.filter(({ to }) => !isLine || (topOf(to) !== topOf(name) && states.includes(topOf(to))));
    return (
      shown.length > 0 && (
        <Section key={name} title={`From ${name}, in order of precedence`}>
          {!isLine && name.includes('.') && <p>{description}</p>}
          <ol className="transitions">
            {shown.map((transition) => {
              const { on, guard, unless, to, actions } = transition;
              const times = timesTaken(transition);
              const isFallback = rivals.some((other) => other.on === on && other.guard);
              return (
                <li key={`${on} ${guard}`} data-taken={times > 0}>
                  <span>
                    <code>{guard ?? (isFallback ? 'otherwise' : (on ?? 'always'))}</code> → {to ?? 'stays'}
                    <small>
                      {[on && isFallback && `on ${on}`, unless && `unless ${unless}`, ...actions]
                        .filter(Boolean)
                        .join(' · ')}
                    </small>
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
      {!isLine && <p>{tops[0]?.description}</p>}
      {tops.flatMap((state) => [state, ...state.children]).map(list)}
    </>
  );
}
