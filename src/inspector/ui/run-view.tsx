import { type ReactNode, useMemo, useState } from 'react';
import type { RunStatus } from '../../../machines/run/result.js';
import { AskList } from './asks.js';
import { Budgets } from './budgets.js';
import type { Chart } from './chart.js';
import { ChartPane } from './chart-pane.js';
import { EventDetail } from './event-detail.js';
import { EventList } from './event-list.js';
import { hashOf } from './format.js';
import { type Focus, type Moment, MomentContext, useMoment } from './moment.js';
import { Empty, Pane, Problem, Some } from './parts.js';
import { PlanLegend, PlanView } from './plan-view.js';
import { useRecording } from './polling.js';
import type { Recording } from './recording.js';
import { Replans } from './replans.js';
import { RequestCard, type Send } from './requests.js';
import { RunHeader } from './run-header.js';
import { Scrubber } from './scrubber.js';
import { useSize } from './size.js';
import type { Source } from './source.js';
import { StateDetail } from './state-detail.js';
import { StepDetail } from './step-detail.js';
import { Timeline, TimelineLegend } from './timeline.js';
import { TopBar } from './top-bar.js';

const views = { Plan: PlanView, Timeline, Replans, 'Model calls': AskList };
type Tab = keyof typeof views;

/** With this much height in pixels, the timeline has a pane of its own. */
const roomForTimeline = 800;

function Middle() {
  const { recording } = useMoment();
  const [box, { height }] = useSize();
  const [wanted, setTab] = useState<Tab>('Plan');
  const isTall = height >= roomForTimeline;
  const tabs = (Object.keys(views) as Tab[]).filter((name) => !isTall || name !== 'Timeline');
  const tab = tabs.includes(wanted) ? wanted : 'Plan';
  const counts: Partial<Record<Tab, number>> = {
    Replans: recording.revisions.length,
    'Model calls': recording.asks.length,
  };
  const View = views[tab];
  const head = (
    <div role="tablist">
      {tabs.map((name) => (
        <button type="button" role="tab" key={name} aria-selected={name === tab} onClick={() => setTab(name)}>
          {name} {!!counts[name] && <small>{counts[name]}</small>}
        </button>
      ))}
    </div>
  );
  return (
    <div className="middle" ref={box}>
      <ChartPane />
      <Pane name="Views" head={head} tools={tab === 'Plan' ? <PlanLegend /> : tab === 'Timeline' && <TimelineLegend />}>
        <View />
      </Pane>
      {isTall && (
        <Pane name="Timeline" tools={<TimelineLegend />}>
          <Timeline />
        </Pane>
      )}
    </div>
  );
}

function Details({ children }: { children: ReactNode }) {
  const { recording, run, focus, setFocus, show } = useMoment();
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
  return (
    <Pane name="Details" tools={toRequest || back}>
      <div className="details">
        <div hidden={isAway}>{children}</div>
        {!focus && <EventDetail />}
        {focus?.stepId !== undefined && <StepDetail stepId={focus.stepId} />}
        {focus?.states && (
          <StateDetail
            chart={recording.chart}
            states={focus.states}
            timesTaken={(one) => recording.timesTaken(one, run.seq)}
          />
        )}
      </div>
    </Pane>
  );
}

function Panes(props: { recording: Recording; status: RunStatus | undefined; requests: ReactNode }) {
  const { recording, status, requests } = props;
  // With nothing pinned, the page follows the run.
  const [pinned, pin] = useState<number>();
  const [focus, setFocus] = useState<Focus>();
  const last = recording.run.seq;
  const seq = pinned ?? last;
  const run = useMemo(() => recording.runAt(seq), [recording, seq]);
  const seek = (to: number) => pin(to >= last ? undefined : Math.max(1, to));
  const moment: Moment = {
    recording,
    run,
    entry: recording.entryAt(seq),
    isDriven: run.status === 'running' && (seq < last || status === 'running'),
    focus,
    setFocus,
    show(to) {
      seek(to);
      setFocus(undefined);
    },
  };
  return (
    <MomentContext value={moment}>
      <Budgets />
      <main className="panes">
        <EventList />
        <Middle />
        <Details>{requests}</Details>
      </main>
      <Scrubber seek={seek} />
    </MomentContext>
  );
}

export function RunView({ source, runId, chart }: { source: Source; runId: string; chart: Chart }) {
  const { recording, news } = useRecording(source, runId, chart);
  const { run } = recording;
  if (!news || !run.seq) {
    return (
      <>
        <TopBar>{source.list && <a href={hashOf('')}>Runs</a>}</TopBar>
        {news && (
          <Empty title={news.problem ? 'This run cannot be shown' : `There is no run “${runId}” here`}>
            {news.problem ??
              'It will appear as soon as it starts. If it has, check its id, and that this is the right database.'}
          </Empty>
        )}
      </>
    );
  }

  const { status, canAct, problem } = news;
  const isInner = run.about.parent !== undefined;
  const send: Send | undefined = canAct && !isInner ? async (command) => source.send?.(runId, command) : undefined;
  const why = isInner
    ? 'Answer this in the outer run.'
    : canAct
      ? 'This can be answered once the calls in flight have ended.'
      : 'This page only reads. To answer here, start the inspector with the agent of this run.';
  const requests = (
    <Some items={run.requests}>
      {(request) => (
        <RequestCard key={request.id} request={request} send={status === 'running' ? undefined : send} why={why} />
      )}
    </Some>
  );
  return (
    <>
      <RunHeader source={source} run={run} status={status} send={send} />
      <Problem>{problem}</Problem>
      <Panes recording={recording} status={status} requests={requests} />
    </>
  );
}
