import { useState } from 'react';
import type { RunEvent } from '../../../machines/run/events.js';
import { stepIdOf, useMoment } from './moment.js';
import { Badge, Pane } from './parts.js';
import { countUpTo } from './recording.js';
import { Rows } from './rows.js';

const tones: Partial<Record<RunEvent['type'], string>> = {
  'plan.accepted': 'running',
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

export function EventList() {
  const { recording, run, show } = useMoment();
  const [isAll, setAll] = useState(false);
  const entries = isAll ? recording.entries : recording.told;
  const current = countUpTo(entries, run.seq, ({ event }) => event.seq) - 1;
  const toggle = (
    <label className="quiet">
      <input type="checkbox" checked={isAll} onChange={(event) => setAll(event.target.checked)} /> with bookkeeping
    </label>
  );
  return (
    <Pane name="Events" tools={toggle}>
      <Rows items={entries} height={44} current={current}>
        {(entry, index) => {
          const { event, text, mark } = entry;
          return (
            <button
              type="button"
              key={event.seq}
              className="event row"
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
    </Pane>
  );
}
