import { type CSSProperties, useEffect, useEffectEvent, useState } from 'react';
import { count } from './format.js';
import { usePlayback } from './playback.js';
import type { Entry } from './recording.js';

const playMs = 700;

const icons = {
  first: 'M4 3v10M12 3L6 8l6 5z',
  back: 'M10 3L5 8l5 5',
  play: 'M5 3l8 5l-8 5z',
  pause: 'M5.5 3v10M10.5 3v10',
  next: 'M6 3l5 5l-5 5',
  last: 'M12 3v10M4 3l6 5l-6 5z',
};

const Control = (props: { icon: keyof typeof icons; label: string; onClick(): void }) => (
  <button type="button" className="control" aria-label={props.label} title={props.label} onClick={props.onClick}>
    <svg viewBox="0 0 16 16" aria-hidden>
      <path d={icons[props.icon]} />
    </svg>
  </button>
);

/** Moves every pane to any event, by pointer or keyboard. */
export function Scrubber() {
  const { recording, run, seek, show, setFocus } = usePlayback();
  const { seq } = run;
  const last = recording.run.seq;
  const after = (entries: Entry[]) => entries.find(({ event }) => event.seq > seq)?.event.seq ?? last;
  const before = (entries: Entry[]) => entries.findLast(({ event }) => event.seq < seq)?.event.seq ?? 1;

  const [isPlaying, setPlaying] = useState(false);
  const advance = useEffectEvent(() => (seq < last ? seek(after(recording.told)) : setPlaying(false)));
  useEffect(() => {
    const timer = isPlaying ? setInterval(advance, playMs) : undefined;
    return () => clearInterval(timer);
  }, [isPlaying]);

  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === 'Escape') return setFocus(undefined);
    // Where there is text to read or write, these keys move through it.
    if ((event.target as Element).closest('textarea, .scroller:not(.rows)')) return;
    const targets: Record<string, number> = {
      ArrowLeft: event.shiftKey ? before(recording.marked) : seq - 1,
      ArrowRight: event.shiftKey ? after(recording.marked) : seq + 1,
      ArrowUp: before(recording.told),
      ArrowDown: after(recording.told),
      Home: 1,
      End: last,
    };
    const target = targets[event.key];
    if (target === undefined) return;
    event.preventDefault();
    seek(target);
  });
  useEffect(() => {
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);

  function play(): void {
    if (seq === last && !isPlaying) seek(1);
    setPlaying(!isPlaying);
  }

  const percent = (at: number) => ((at - 1) / Math.max(1, last - 1)) * 100;
  // Of the marks that would overlap, one of each kind is drawn.
  const marks = new Map(
    recording.marked.map((entry) => [`${entry.mark} ${Math.round(percent(entry.event.seq))}`, entry]),
  );
  return (
    <footer className="scrubber">
      <Control icon="first" label="First event (Home)" onClick={() => seek(1)} />
      <Control icon="back" label="Previous event (←)" onClick={() => seek(seq - 1)} />
      <Control icon={isPlaying ? 'pause' : 'play'} label={isPlaying ? 'Stop the replay' : 'Replay'} onClick={play} />
      <Control icon="next" label="Next event (→)" onClick={() => seek(seq + 1)} />
      <Control icon="last" label="Latest event (End)" onClick={() => seek(last)} />
      <div className="track" style={{ '--now': `${percent(seq)}%` } as CSSProperties}>
        <div>
          {Array.from(marks.values(), ({ event, mark }) => (
            <button
              type="button"
              key={event.seq}
              tabIndex={-1}
              data-tone={mark}
              title={`${mark} at event ${event.seq}`}
              style={{ left: `${percent(event.seq)}%` }}
              onClick={() => show(event.seq)}
            />
          ))}
        </div>
        <input
          type="range"
          aria-label="Event"
          min={1}
          max={last}
          value={seq}
          onChange={(event) => seek(event.target.valueAsNumber)}
        />
      </div>
      <p className="legend">
        {[...new Set(recording.marked.map(({ mark }) => mark))].map((mark) => (
          <span key={mark} data-tone={mark}>
            {mark}
          </span>
        ))}
      </p>
      <output style={{ minWidth: `${count(last).length * 2 + 4}ch` }}>
        <b>{count(seq)}</b> of {count(last)}
      </output>
    </footer>
  );
}
