import type { EventOf } from '../../../machines/run/events.js';
import { promptsAt } from '../../../machines/run/saved.js';
import { count, dollars } from './format.js';
import { Badge, Empty, Facts, Folded, Section, Value } from './parts.js';
import { usePlayback } from './playback.js';
import { countUpTo } from './recording.js';
import { Rows } from './rows.js';

type ModelCall = EventOf<'ask.ended'>;

function Prompt({ seq, index }: { seq: number; index: number }) {
  const { recording } = usePlayback();
  return <Value of={promptsAt(recording.modelCalls, seq)[index] ?? ''} />;
}

/** What a model was asked, what it said, and what that cost. */
export function ModelCallDetail({ call: { seq, role, usage, traces = [], result } }: { call: ModelCall }) {
  const about = usage?.estimated ? 'about ' : '';
  return (
    <>
      <Section title="Model call">
        <Facts
          facts={[
            ['role', role],
            ['model', traces[0]?.model],
            ['input tokens', usage && about + count(usage.inputTokens)],
            ['of those, cached', usage?.cachedTokens ? count(usage.cachedTokens) : undefined],
            ['output tokens', usage && about + count(usage.outputTokens)],
            ['cost', usage?.usd === undefined ? undefined : dollars(usage.usd)],
          ]}
        />
      </Section>
      {Array.from(traces.entries(), ([index, { reply, warnings = [] }]) => {
        const nth = traces.length > 1 ? ` ${index + 1}` : '';
        return (
          <div key={index}>
            {warnings.length > 0 && (
              <p className="notice" data-tone="unknown">
                {warnings.join(' ')}
              </p>
            )}
            <Folded title={`Prompt${nth}`}>{() => <Prompt seq={seq} index={index} />}</Folded>
            <Section title={`Raw reply${nth}`}>
              {reply === undefined ? <p>None came.</p> : <Value of={reply} />}
            </Section>
          </div>
        );
      })}
      {!traces.length && (
        <Section title="Result, with no prompt on record">
          <Value of={result} />
        </Section>
      )}
    </>
  );
}

function gistOf({ result }: ModelCall): string {
  if ('failure' in result) return result.failure.kind;
  if ('verdict' in result) return result.verdict === true ? 'agreed' : 'dissented';
  return 'replied';
}

export function ModelCallList() {
  const { recording, run, show } = usePlayback();
  if (!recording.modelCalls.length) {
    return <Empty title="No model calls">No planner, observer or verifier has replied in this run.</Empty>;
  }
  return (
    <>
      <div className="model-call columns">
        <span>Event</span>
        <span>Role</span>
        <span>Model</span>
        <span>Result</span>
        <span>Tokens in</span>
        <span>Tokens out</span>
        <span>Cost</span>
      </div>
      <Rows
        label="Model calls"
        onPick={({ seq }) => show(seq)}
        items={recording.modelCalls}
        height={32}
        current={countUpTo(recording.modelCalls, run.seq, ({ seq }) => seq) - 1}
      >
        {(call) => (
          <button
            type="button"
            key={call.seq}
            className="model-call row"
            tabIndex={-1}
            data-later={call.seq > run.seq}
            aria-current={call.seq === run.seq}
            onClick={() => show(call.seq)}
          >
            <span className="quiet">{call.seq}</span>
            <span>
              {call.role} <span className="quiet">{call.stepId}</span>
            </span>
            <span className="quiet">{call.traces?.[0]?.model ?? 'a function'}</span>
            <span>
              <Badge of={'failure' in call.result ? 'failed' : gistOf(call)}>{gistOf(call)}</Badge>
            </span>
            <span>{call.usage ? count(call.usage.inputTokens) : '–'}</span>
            <span>{call.usage ? count(call.usage.outputTokens) : '–'}</span>
            <span>{call.usage?.usd === undefined ? '–' : dollars(call.usage.usd)}</span>
          </button>
        )}
      </Rows>
    </>
  );
}
