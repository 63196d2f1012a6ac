import { useLayoutEffect, useMemo, useRef, useState } from 'react';
import { plainText } from '../../../machines/run/explain.js';
import { findStep, type RunState, stepAt } from '../../../machines/run/state.js';
import { count } from './format.js';
import { statusOf, stepIdOf, useMoment } from './moment.js';
import { Badge, Empty } from './parts.js';
import { card, type Listed, layOut } from './plan-layout.js';
import { useSize } from './size.js';

/** A larger plan is drawn a page at a time. */
const pageSize = 24;

/** A plan with those that continue it, such as the steps of an incremental run. */
interface Version {
  name: string;
  first: number;
  steps: Listed[];
}

function versionsOf(plans: RunState['plans'], proposal: RunState['planning']['proposal'], isOne: boolean): Version[] {
  const versions: Version[] = [];
  for (const [index, { plan, first, replaces }] of plans.entries()) {
    if (!plan.steps.length) continue;
    if (!versions.length || (replaces && !isOne)) versions.push({ name: `Plan ${index + 1}`, first, steps: [] });
    for (const spec of plan.steps) versions.at(-1)?.steps.push({ spec, plan: index });
  }
  const proposed = proposal?.steps.map((spec) => ({ spec, plan: 0 })) ?? [];
  return proposed.length ? [...versions, { name: 'Proposed', first: Infinity, steps: proposed }] : versions;
}

function Drawing({ steps, activeId }: { steps: Listed[]; activeId: string | undefined }) {
  const moment = useMoment();
  const [box, { width: room }] = useSize();
  const { corners, links, width, height } = useMemo(() => layOut(steps, room), [steps, room]);
  const active = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    if (activeId && room) active.current?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }, [activeId, room]);
  return (
    <div className="plan" ref={box}>
      <div style={{ width, height, zoom: Math.min(1, Math.max(0.78, room / width)) }}>
        <svg width={width} height={height} aria-hidden>
          <marker
            id="tip"
            viewBox="0 -4 7 8"
            markerWidth={7}
            markerHeight={8}
            markerUnits="userSpaceOnUse"
            refX={1}
            orient="auto"
          >
            <path d="M0 -4l7 4l-7 4z" />
          </marker>
          {links.map(({ from, to, d, isNeed }) => (
            <path key={`${from} ${to}`} d={d} data-need={isNeed} markerEnd="url(#tip)" />
          ))}
        </svg>
        {steps.map(({ spec: { id, tool, description, risk } }, index) => {
          const step = findStep(moment.run, id);
          const status = step ? statusOf(moment, step) : 'proposed';
          return (
            <button
              type="button"
              key={id}
              ref={id === activeId ? active : undefined}
              className="step"
              style={{ ...card, left: corners[index]?.x, top: corners[index]?.y }}
              title={plainText(`${id} (${tool}) ${description ?? ''}`)}
              data-tone={status}
              aria-current={id === activeId}
              onClick={() => moment.setFocus({ stepId: id })}
            >
              <span>
                <b>{tool}</b>
                {risk === 'high' && <Badge of="high">risk</Badge>}
              </span>
              <span>
                <small>{id}</small>
                <em>
                  {step?.more.reuses === undefined ? status : 'reused'}
                  {step && step.attempts > 1 && ` ×${step.attempts}`}
                </em>
              </span>
            </button>
          );
        })}
      </div>
    </div>
  );
}

/** The plan as a graph. It follows the step in hand, until a person picks another plan or page. */
export function PlanView() {
  const { run, entry, focus } = useMoment();
  const { plans, planning, about } = run;
  // Plans only grow, and a refold makes equal ones anew, so their number says whether they have changed.
  const versions = useMemo(
    () => versionsOf(plans, planning.proposal, about.mode === 'incremental'),
    [plans.length, planning.proposal],
  );
  const activeId = focus?.stepId ?? stepIdOf(entry);
  const [pick, setPick] = useState<{ seq: number; version: number; page: number }>();
  const picked = pick?.seq === run.seq ? pick : undefined;

  const position = (activeId === undefined ? undefined : findStep(run, activeId)?.position) ?? restingPosition(run);
  const followed = planning.proposal ? versions.length - 1 : versions.findLastIndex(({ first }) => first <= position);
  const index = picked?.version ?? followed;
  const version = versions[index];
  const page = picked?.page ?? Math.max(0, Math.floor((position - (version?.first ?? 0)) / pageSize));
  const steps = useMemo(() => version?.steps.slice(page * pageSize, (page + 1) * pageSize), [version, page]);
  if (!version || !steps) {
    return <Empty title="No plan yet">Steps appear here once a plan has passed the check.</Empty>;
  }

  const go = (version: number, page: number) => () => setPick({ seq: run.seq, version, page });
  const end = page * pageSize + steps.length;
  return (
    <>
      <div className="toolbar">
        <div className="choices">
          {versions.map(({ name }, other) => (
            <button type="button" key={name} aria-pressed={other === index} onClick={go(other, 0)}>
              {name}
            </button>
          ))}
        </div>
        {version.steps.length > pageSize && (
          <div className="choices">
            <button type="button" aria-label="Earlier steps" disabled={!page} onClick={go(index, page - 1)}>
              ‹
            </button>
            <span>
              {count(page * pageSize + 1)}–{count(end)} of {count(version.steps.length)}
            </span>
            <button
              type="button"
              aria-label="Later steps"
              disabled={end === version.steps.length}
              onClick={go(index, page + 1)}
            >
              ›
            </button>
          </div>
        )}
        <p className="legend">
          <span data-link="need">needs its output</span>
          <span data-link="order">comes after it</span>
        </p>
      </div>
      <Drawing steps={steps} activeId={activeId} />
    </>
  );
}

/** The step to keep in view when the event is about none: the last of the newest plan to have begun. */
function restingPosition(run: RunState): number {
  const first = run.plans.findLast(({ plan }) => plan.steps.length)?.first ?? 0;
  let position = run.steps.size - 1;
  while (position > first && !stepAt(run, position).attempts) position--;
  return position;
}
