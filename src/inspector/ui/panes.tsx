import { type ReactNode, useLayoutEffect, useMemo, useRef } from 'react';
import type { RunStatus } from '../../../machines/run/result.js';
import { adjust, go, useAddress } from './address.js';
import { Budgets } from './budgets.js';
import { ChartPane, SelectedStates } from './chart-pane.js';
import { EventDetail } from './event-detail.js';
import { EventList, EventTools } from './event-list.js';
import { ModelCallList } from './model-calls.js';
import { Pane, Scroller } from './parts.js';
import { PlanLegend, PlanView } from './plan-view.js';
import { type Focus, type Playback, PlaybackContext, usePlayback } from './playback.js';
import { countUpTo } from './recording.js';
import { Replans } from './replans.js';
import { SiteDetail } from './script-view.js';
import { Scrubber } from './scrubber.js';
import { useSize } from './size.js';
import { StepDetail } from './step-detail.js';
import { Thread } from './thread.js';
import { Timeline, TimelineLegend } from './timeline.js';

const views = {
  Plan: { content: <PlanView />, tools: <PlanLegend /> },
  Timeline: { content: <Timeline />, tools: <TimelineLegend /> },
  Replans: { content: <Replans />, tools: undefined },
  'Model calls': { content: <ModelCallList />, tools: undefined },
  Thread: { content: <Thread />, tools: undefined },
  Events: { content: <EventList />, tools: <EventTools /> },
};
type View = keyof typeof views;

/** With this much room in pixels, the timeline has a pane of its own, and the events have a column. */
const room = { height: 800, width: 1570 };

const OwnPane = ({ name }: { name: View }) => (
  <Pane name={name} tools={views[name].tools}>
    {views[name].content}
  </Pane>
);

/** The views that have no pane of their own. */
function Tabs({ names }: { names: View[] }) {
  const { recording, run } = usePlayback();
  const wanted = useAddress().get('tab');
  const tab = names.find((name) => name === wanted) ?? 'Plan';
  const soFar = (items: { seq: number }[]) => countUpTo(items, run.seq, ({ seq }) => seq);
  const counts: Partial<Record<View, number>> = {
    Replans: soFar(recording.revisions),
    'Model calls': soFar(recording.modelCalls),
  };
  const head = (
    <div role="tablist">
      {names.map((name) => (
        <button type="button" role="tab" key={name} aria-selected={name === tab} onClick={() => go({ tab: name })}>
          {name} {!!counts[name] && <small>{counts[name]}</small>}
        </button>
      ))}
    </div>
  );
  return (
    <Pane name="Views" head={head} tools={views[tab].tools}>
      {views[tab].content}
    </Pane>
  );
}

function Focused({ focus }: { focus: Focus }) {
  if (focus.states || focus.phases) return <SelectedStates focus={focus} />;
  return focus.site ? <SiteDetail {...focus.site} /> : <StepDetail stepId={focus.stepId ?? ''} />;
}

function Details({ children }: { children: ReactNode }) {
  const { recording, run, focus, setFocus, show } = usePlayback();
  const isAway = focus !== undefined || run.seq < recording.run.seq;
  const toRequest = isAway && recording.run.requests.length > 0 && (
    <button type="button" className="link" onClick={() => show(recording.run.seq)}>
      Show the open request
    </button>
  );
  const back = focus && (
    <button type="button" className="link" onClick={() => setFocus(undefined)}>
      Back to event {run.seq}
    </button>
  );
  const box = useRef<HTMLDivElement>(null);
  const subject = JSON.stringify(focus ?? run.seq);
  useLayoutEffect(() => void box.current?.scrollTo(0, 0), [subject]);
  // Where the panes are stacked, this one may be far from what was selected.
  useLayoutEffect(() => void (focus && box.current?.parentElement?.scrollIntoView({ block: 'nearest' })), [subject]);
  return (
    <Pane name="Details" tools={toRequest || back}>
      <Scroller className="details" ref={box}>
        <div className="requests" hidden={isAway}>
          {children}
        </div>
        {focus ? <Focused key={subject} focus={focus} /> : <EventDetail />}
      </Scroller>
    </Pane>
  );
}

function focusIn(address: URLSearchParams): Focus | undefined {
  const all = (name: string) => (address.has(name) ? address.getAll(name) : undefined);
  const site = address.has('line')
    ? { plan: Number(address.get('plan')) - 1, line: Number(address.get('line')) }
    : undefined;
  const focus = { stepId: address.get('step') ?? undefined, states: all('state'), phases: all('phase'), site };
  return Object.values(focus).some(Boolean) ? focus : undefined;
}

const addressOf = ({ stepId, states, phases, site }: Focus = {}) => ({
  step: stepId,
  state: states,
  phase: phases,
  plan: site && site.plan + 1,
  line: site?.line,
});

/** Every pane, at the event that the address names. With none named, they follow the run. `children` are its requests. */
export function Panes(
  props: Pick<Playback, 'source' | 'send' | 'recording'> & { status: RunStatus | undefined; children: ReactNode },
) {
  const { source, send, recording, status } = props;
  const address = useAddress();
  const last = recording.run.seq;
  const within = (to: number) => Math.min(last, Math.max(1, to));
  const eventOf = (to: number) => (to < last ? within(to) : undefined);
  const seq = within(Number.parseInt(address.get('event') ?? '', 10) || last);
  const run = useMemo(() => recording.runAt(seq), [recording, seq]);
  const playback: Playback = {
    source,
    send,
    recording,
    run,
    entry: recording.entryAt(seq),
    isRunning: run.status === 'running' && (seq < last || status === 'running'),
    focus: focusIn(address),
    setFocus: (focus) => go(addressOf(focus)),
    seek: (to) => adjust({ event: eventOf(to) }),
    show: (to) => go({ event: eventOf(to), ...addressOf() }),
  };

  const [box, { width, height }] = useSize();
  const isAsking = recording.run.requests.length > 0;
  const hasPane: Partial<Record<View, boolean>> = {
    Timeline: height >= room.height,
    // A request needs the whole height of its column.
    Events: width >= room.width || !isAsking,
  };
  return (
    <PlaybackContext value={playback}>
      <Budgets />
      <main className="panes" ref={box} data-wide={width >= room.width} data-asking={isAsking}>
        <Details>{props.children}</Details>
        <div className="middle">
          <ChartPane />
          <Tabs
            names={(Object.keys(views) as View[]).filter(
              (name) => !hasPane[name] && (name !== 'Thread' || run.about.thread),
            )}
          />
          {hasPane.Timeline && <OwnPane name="Timeline" />}
        </div>
        {hasPane.Events && <OwnPane name="Events" />}
      </main>
      <Scrubber />
    </PlaybackContext>
  );
}
