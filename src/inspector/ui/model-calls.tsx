import type { EventOf } from '../../../machines/run/events.js';
import { promptsAt } from '../../../machines/run/saved.js';
import { count, dollars } from './format.js';
import { useMoment } from './moment.js';
import { Badge, Empty, Facts, Folded, Section, Value } from './parts.js';
import { countUpTo } from './recording.js';
import { Rows } from './rows.js';

type Ask = EventOf<'ask.ended'>;

function Prompt({ seq, index }: { seq: number; index: number }) {
  const { recording } = useMoment();
  return <Value of={promptsAt(recording.asks, seq)[index] ?? ''} />;
}

/** What a model was asked, what it said, and what that cost. */
export function AskDetail({ ask: { seq, role, usage, traces = [], result } }: { ask: Ask }) {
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

function gistOf({ result }: Ask): string {
  if ('failure' in result) return result.failure.kind;
  if ('verdict' in result) return result.verdict === true ? 'agreed' : 'dissented';
  return 'replied';
}

export function AskList() {
  const { recording, run, show } = useMoment();
  if (!recording.asks.length) {
    return <Empty title="No model calls">No planner, observer or verifier has replied in this run.</Empty>;
  }
  return (
    <>
      <div className="ask-row columns">
        <span>Event</span>
        <span>Role</span>
        <span>Model</span>
        <span>Result</span>
        <span>Tokens in</span>
        <span>Tokens out</span>
        <span>Cost</span>
      </div>
      <Rows items={recording.asks} height={32} current={countUpTo(recording.asks, run.seq, ({ seq }) => seq) - 1}>
        {(ask) => (
          <button
            type="button"
            key={ask.seq}
            className="ask-row row"
            data-later={ask.seq > run.seq}
            aria-current={ask.seq === run.seq}
            onClick={() => show(ask.seq)}
          >
            <span className="quiet">{ask.seq}</span>
            <span>
              {ask.role} <span className="quiet">{ask.stepId}</span>
            </span>
            <span className="quiet">{ask.traces?.[0]?.model ?? 'a function'}</span>
            <span>
              <Badge of={'failure' in ask.result ? 'failed' : gistOf(ask)}>{gistOf(ask)}</Badge>
            </span>
            <span>{ask.usage ? count(ask.usage.inputTokens) : '–'}</span>
            <span>{ask.usage ? count(ask.usage.outputTokens) : '–'}</span>
            <span>{ask.usage?.usd === undefined ? '–' : dollars(ask.usage.usd)}</span>
          </button>
        )}
      </Rows>
    </>
  );
}
