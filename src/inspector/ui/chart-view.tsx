import type { KeyboardEvent } from 'react';
import type { Chart, Line, Point, Transition } from './chart.js';

interface Props {
  chart: Chart;
  active: string;
  /** The transitions that led to `active` just now. */
  path: readonly Transition[];
  timesTaken(transition: Transition): number;
  /** One state, or the two ends of a line. */
  selected: readonly string[] | undefined;
  onSelect(states: string[]): void;
}

const levels = ['idle', 'travelled', 'now'] as const;
const arrowLength = 7;

function Arrow({ from, tip, level }: { from: Point; tip: Point; level: number }) {
  const degrees = (Math.atan2(tip.y - from.y, tip.x - from.x) * 180) / Math.PI;
  const transform = `translate(${tip.x} ${tip.y}) rotate(${degrees})`;
  return <path className="arrow" data-level={levels[level]} transform={transform} d={`M0 0l-${arrowLength} -4v8z`} />;
}

/** The statechart, with the active state and the travelled transitions lit. */
export function ChartView({ chart, active, path, timesTaken, selected, onSelect }: Props) {
  /** The brightest of these transitions, as an index into `levels`; -1 if there are none. */
  const levelOf = (test: (transition: Transition) => boolean) =>
    Math.max(-1, ...chart.transitions.filter(test).map((one) => (path.includes(one) ? 2 : Math.sign(timesTaken(one)))));

  const button = (states: string[]) => ({
    role: 'button',
    'aria-pressed': `${selected}` === `${states}`,
    onClick: () => onSelect(states),
    onKeyDown: (event: KeyboardEvent) => event.key === 'Enter' && onSelect(states),
  });

  function draw({ ends, points }: Line) {
    const [left, right] = ends;
    const forth = levelOf(({ from, to }) => from === left && to === right);
    const back = levelOf(({ from, to }) => from === right && to === left);
    const at = (index: number) => points.at(index) as Point;
    // The stroke stops short of an arrow's tip, which it would blunt.
    const inset = (index: number) =>
      index === 0 && back >= 0 ? 3 : index === points.length - 1 && forth >= 0 ? -3 : 0;
    const d = `M${points.map(({ x, y }, index) => `${x + inset(index)} ${y}`).join('L')}`;
    const guards = chart.transitions.filter(({ from = '', to = '' }) => ends.includes(from) && ends.includes(to));
    return (
      <g key={`${ends}`} className="line" aria-label={`${left} and ${right}`} {...button(ends)}>
        <title>
          {guards.map(({ from, to, guard, on }) => `${from} → ${to}: ${guard ?? on ?? 'otherwise'}`).join('\n')}
        </title>
        <path className="reach" d={d} />
        <path className="stroke" data-level={levels[Math.max(forth, back)]} d={d} />
        {forth >= 0 && <Arrow from={at(-2)} tip={at(-1)} level={forth} />}
        {back >= 0 && <Arrow from={at(1)} tip={at(0)} level={back} />}
      </g>
    );
  }

  return (
    <svg className="chart" viewBox={`0 0 ${chart.width} ${chart.height}`} aria-label="The agent's statechart">
      {chart.lines.map(draw)}
      {chart.states.map(({ name, description, isFinal, x, y, width, height }) => (
        <g
          key={name}
          className="state"
          transform={`translate(${x} ${y})`}
          data-level={
            levels[
              Math.max(
                0,
                levelOf(({ from, to }) => from === name || to === name),
              )
            ]
          }
          data-state={name}
          aria-label={name}
          aria-current={name === active}
          tabIndex={0}
          {...button([name])}
        >
          <title>{description}</title>
          <rect width={width} height={height} rx={8} />
          {isFinal && <rect x={3} y={3} width={width - 6} height={height - 6} rx={5.5} />}
          {name === chart.initial && <circle cx={10} cy={height / 2} r={3} />}
          <text x={width / 2 + (name === chart.initial ? 4 : 0)} y={height / 2}>
            {name}
          </text>
        </g>
      ))}
    </svg>
  );
}
