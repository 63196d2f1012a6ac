import type { Send } from './actions.js';
import { hashOf } from './address.js';
import type { Charts } from './chart.js';
import { Panes } from './panes.js';
import { Empty, Problem } from './parts.js';
import { useRecording } from './polling.js';
import { Requests } from './requests.js';
import { RunHeader } from './run-header.js';
import type { Source } from './source.js';
import { TopBar } from './top-bar.js';

export function RunView({ source, runId, charts }: { source: Source; runId: string; charts: Charts }) {
  const { recording, news } = useRecording(source, runId, charts);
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
  const obstacle =
    (!status && !problem && 'This run has been deleted.') ||
    (run.about.parent !== undefined && 'Answer this in the outer run.') ||
    (!canAct && 'This page only reads. To answer here, start the inspector with the agent of this run.');
  const send: Send | undefined = obstacle ? undefined : async (command) => source.send?.(runId, command);
  return (
    <>
      <RunHeader source={source} run={run} status={status} send={send} />
      <Problem>{problem ?? (!status && 'This run has been deleted. The page shows it as it last was.')}</Problem>
      <Panes source={source} send={send} recording={recording} status={status}>
        <Requests
          send={status === 'running' ? undefined : send}
          why={obstacle || 'This can be answered once the calls in flight have ended.'}
        />
      </Panes>
    </>
  );
}
