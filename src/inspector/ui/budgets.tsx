import { spent } from '../../../machines/run/budget.js';
import { lastProgress } from '../../../machines/run/history.js';
import { count, dollars, duration } from './format.js';
import { usePlayback } from './playback.js';

function Meter(props: { name: string; used: number; limit: number | undefined; show?: (value: number) => string }) {
  const { name, used, limit, show = count } = props;
  // JSON has no Infinity, so a limit that was lifted may come back as null.
  const isLimited = typeof limit === 'number';
  const share = isLimited && used > 0 ? Math.min(1, used / limit) : 0;
  return (
    <li data-tone={share >= 1 ? 'failed' : share >= 0.8 ? 'waiting' : 'running'}>
      <span>{name}</span>
      <span>
        <b>{show(used)}</b> {isLimited && `/ ${show(limit)}`}
      </span>
      <div data-limited={isLimited} title={isLimited ? undefined : 'No limit'}>
        <i style={{ width: `${share * 100}%` }} />
      </div>
    </li>
  );
}

/** What the run has used, against its limits. */
export function Budgets() {
  const { run } = usePlayback();
  const { usage, budget, planning } = run;
  // An incremental run is allowed its replans afresh after each step that makes progress.
  const since = run.about.mode === 'incremental' && planning.replans.length ? lastProgress(run) : -1;
  const price = usage.usd === undefined ? () => '–' : dollars;
  return (
    <ul className="budgets" aria-label="Budgets">
      <Meter name="Tool calls" used={usage.toolCalls} limit={budget.toolCalls} />
      <Meter name="Model calls" used={usage.modelCalls} limit={budget.modelCalls} />
      <Meter
        name="Replans"
        used={planning.replans.filter(({ position }) => position > since).length}
        limit={budget.replans}
      />
      <Meter name="Active time" used={usage.activeMs} limit={budget.activeMs} show={duration} />
      <Meter
        name={usage.estimated ? 'Tokens, estimated' : 'Tokens'}
        used={spent(usage, 'tokens')}
        limit={budget.tokens}
      />
      <Meter name="Cost" used={spent(usage, 'usd')} limit={budget.usd} show={budget.usd ? dollars : price} />
    </ul>
  );
}
