import { resultOf } from '../../../machines/run/result.js';
import { findStep } from '../../../machines/run/state.js';
import type { Transition } from './chart.js';
import { dateTime } from './format.js';
import { guardValues } from './guard-values.js';
import { ModelCallDetail } from './model-calls.js';
import { Facts, Folded, Prose, Section, Some, Value } from './parts.js';
import { stepIdOf, usePlayback } from './playback.js';
import { StepData } from './step-detail.js';

/** The transition that wrote the event: the guards that were tried, the one that held, and what they read. */
function Why({ writer }: { writer: Transition }) {
  const { recording, entry } = usePlayback();
  const rivals = recording.chart.transitions.filter(({ from, on }) => from === writer.from && on === writer.on);
  // An event that shares its transition with the one before was decided along with it.
  let { seq } = entry.event;
  while (seq > 1 && !recording.entryAt(seq).path.length) seq--;
  const facts = guardValues(entry.event, recording.runAt(seq - 1));
  return (
    <Section title={writer.to ? `Transition: ${writer.from ?? 'any state'} → ${writer.to}` : `Within ${entry.state}`}>
      <p className="guards">
        {writer.on && <span>on {writer.on}</span>}
        {rivals.slice(0, rivals.indexOf(writer)).map(({ guard }) => (
          <s key={guard} title="Tried first, and false">
            {guard}
          </s>
        ))}
        {(writer.guard || rivals.length > 1) && <code title="The guard that held">{writer.guard ?? 'otherwise'}</code>}
      </p>
      <Facts facts={facts} />
    </Section>
  );
}

function Ending() {
  const { answer, reason, outstanding } = resultOf(usePlayback().run);
  return (
    <>
      {reason ? (
        <div className="notice" data-tone="failed">
          <Prose text={reason.message} />
        </div>
      ) : (
        <Section title="Answer">
          <Value of={answer} />
        </Section>
      )}
      {outstanding.length > 0 && (
        <Section title="Effects left in place">
          <Some items={outstanding}>{(effect) => <Value key={effect.stepId} of={effect} />}</Some>
        </Section>
      )}
    </>
  );
}

export function EventDetail() {
  const { entry, run } = usePlayback();
  const { event, text, writer } = entry;
  const stepId = stepIdOf(entry);
  const step = stepId === undefined ? undefined : findStep(run, stepId);
  return (
    <>
      <h3 className="subject">
        {event.type} <time>{dateTime(event.at)}</time>
      </h3>
      {event.type === 'run.ended' ? <Ending /> : text && <Prose text={text} />}
      {event.type === 'run.started' && (
        <Section title="Goal">
          <Prose text={event.goal} lines={40} />
        </Section>
      )}
      {writer ? (
        <Why writer={writer} />
      ) : (
        <Facts
          facts={[
            ['state', event.state],
            ['guard', event.guard],
          ]}
        />
      )}
      {event.type === 'ask.ended' && <ModelCallDetail call={event} />}
      {step && <StepData step={step} />}
      <Folded title="As the journal has it">{() => <Value of={event} />}</Folded>
    </>
  );
}
