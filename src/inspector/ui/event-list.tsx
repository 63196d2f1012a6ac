import type { RunEvent } from '../../../machines/run/events.js';
import { go, useAddress } from './address.js';
import { Badge } from './parts.js';
import { stepIdOf, usePlayback } from './playback.js';
import { countUpTo } from './recording.js';
import { Rows } from './rows.js';

const tones: Partial<Record<RunEvent['type'], string>> = {
  'plan.accepted': 'running',
  'plan.failed': 'failed',
  'plan.refused': 'failed',
  'plan.proposed': 'waiting',
  'request.opened': 'waiting',
  'attempt.ended': 'failed',
  'step.succeeded': 'succeeded',
  'step.failed': 'failed',
  'step.unexpected': 'unexpected',
  'step.unknown': 'unknown',
  'undo.ended': 'undone',
  'undo.failed': 'failed',
};

export const EventTools = () => (
  <label className="quiet">
    <input
      type="checkbox"
      checked={useAddress().has('bookkeeping')}
      onChange={(event) => go({ bookkeeping: event.target.checked ? 'yes' : undefined })}
    />{' '}
    with bookkeeping
  </label>
);

export function EventList() {
  const { recording, run, seek, show } = usePlayback();
  const entries = useAddress().has('bookkeeping') ? recording.entries : recording.told;
  const current = countUpTo(entries, run.seq, ({ event }) => event.seq) - 1;
  return (
    <Rows label="Events" items={entries} height={44} current={current} onPick={({ event }) => seek(event.seq)}>
      {(entry, index) => {
        const { event, text, mark } = entry;
        return (
          <button
            type="button"
            key={event.seq}
            className="event row"
            tabIndex={-1}
            data-tone={event.type === 'run.ended' ? event.status : (mark ?? (text && tones[event.type]))}
            data-later={event.seq > run.seq}
            aria-current={index === current}
            onClick={() => show(event.seq)}
          >
            <small>{event.seq}</small>
            <span>
              {mark && <Badge of={mark} />}{' '}
              {text ?? (
                <code className="quiet">
                  {event.type} {stepIdOf(entry)}
                </code>
              )}
            </span>
          </button>
        );
      }}
    </Rows>
  );
}
