import { useMemo, useState } from 'react';
import { diffPlans, type StepChange } from '../../../machines/plan/diff.js';
import type { Plan, Step } from '../../../machines/plan/plan.js';
import { findStep, outputOf, type RunState } from '../../../machines/run/state.js';
import { clip, listed, plainText } from '../../../machines/text.js';
import { useMoment } from './moment.js';
import { Badge, Empty, Section, Some, Value } from './parts.js';
import { countUpTo, type Revision } from './recording.js';

const argsOf = ({ args = {} }: Step) => plainText(clip(JSON.stringify(args), 400));

function Change({ of: { change, before, after } }: { of: StepChange }) {
  const { setFocus } = useMoment();
  const step = after ?? before;
  return (
    <button type="button" className="change row" onClick={() => setFocus({ stepId: step.id })}>
      <Badge of={change} />
      <span>
        <b>{step.tool}</b> <span className="quiet">{step.id}</span>
      </span>
      <code>
        {before && change !== 'kept' && <del>{argsOf(before)}</del>}
        {after && (change === 'kept' ? argsOf(after) : <ins>{argsOf(after)}</ins>)}
      </code>
    </button>
  );
}

/** Compares the new plan with what the old one had left to do. What has finished stands, unless it is undone. */
function Diff({ before, after, run }: { before: Plan; after: Plan; run: RunState }) {
  const { undo = [] } = after;
  const { changes, standing } = useMemo(() => {
    const isDone = ({ id }: Step) => findStep(run, id)?.phase === 'succeeded';
    const left = { steps: before.steps.filter((step) => !isDone(step)) };
    return { changes: diffPlans(left, after), standing: before.steps.filter(isDone).map(({ id }) => id) };
  }, [before, after, run]);
  const stands = standing.filter((id) => !undo.includes(id));
  return (
    <>
      <Some items={changes}>{(change) => <Change key={`${change.before?.id} ${change.after?.id}`} of={change} />}</Some>
      {undo.length > 0 && (
        <p className="change">
          <Badge of="undo" /> {listed(undo)}
        </p>
      )}
      {stands.length > 0 && (
        <p className="change">
          <Badge of="stands" /> {listed(stands)}
        </p>
      )}
    </>
  );
}

function RevisionView({ revision }: { revision: Revision }) {
  const { recording, run } = useMoment();
  const { seq, cause, before } = revision;
  const after = revision.after && revision.after.seq <= run.seq ? revision.after.plan : undefined;
  const then = useMemo(() => recording.runAt(seq), [recording, seq]);
  const step = cause?.stepId === undefined ? undefined : findStep(then, cause.stepId);
  const output = outputOf(step);
  return (
    <div className="revision">
      <div>
        <Section title="Trigger">
          <p>
            <Badge of="replan">{cause?.trigger ?? 'edited by a person'}</Badge>{' '}
            {step && `at ${step.spec.id} (${step.spec.tool})`}
          </p>
          {cause && <p>{plainText(cause.message)}</p>}
        </Section>
        {cause && after?.analysis && (
          <Section title="The planner's analysis">
            <p>{plainText(after.analysis)}</p>
          </Section>
        )}
        {step && (
          <Section title="Evidence">
            <Value of={{ input: step.input, output, errors: step.errors.map(({ message }) => message) }} />
          </Section>
        )}
      </div>
      <Section title="What changed">
        {after ? (
          <Diff before={before} after={after} run={then} />
        ) : (
          <p className="quiet">No new plan has passed the check at this point.</p>
        )}
      </Section>
    </div>
  );
}

/** Each replan so far, as a diff with its trigger and evidence. */
export function Replans() {
  const { recording, run, show } = useMoment();
  const { revisions } = recording;
  const begun = countUpTo(revisions, run.seq, ({ seq }) => seq);
  const [pick, setPick] = useState<{ seq: number; index: number }>();
  const index = pick?.seq === run.seq ? pick.index : begun - 1;
  const [first] = revisions;
  const revision = revisions[index];
  if (!first)
    return <Empty title="No replans">When a plan is given up or edited, the reason and the changes appear here.</Empty>;
  if (!revision) {
    return (
      <Empty title="No replan yet at this point">
        <button type="button" className="link" onClick={() => show(first.after?.seq ?? first.seq)}>
          Go to the first
        </button>
      </Empty>
    );
  }
  return (
    <>
      {begun > 1 && (
        <div className="toolbar">
          <div className="choices">
            {revisions.slice(0, begun).map(({ seq, cause }, other) => (
              <button
                type="button"
                key={seq}
                aria-pressed={other === index}
                onClick={() => setPick({ seq: run.seq, index: other })}
              >
                {other + 1}. {cause?.trigger ?? 'edit'}
              </button>
            ))}
          </div>
        </div>
      )}
      <RevisionView key={revision.seq} revision={revision} />
    </>
  );
}
