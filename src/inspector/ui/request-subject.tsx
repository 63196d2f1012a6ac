// What a request is about: its message, and the calls or effects in question.
import { useMemo } from 'react';
import type { RunRequest } from '../../../machines/run/events.js';
import { counted, listed } from '../../../machines/text.js';
import { CallTable, type Selection } from './call-table.js';
import { Code } from './code.js';
import { dateTime } from './format.js';
import { Folded, Prose, Scroller, Value } from './parts.js';

type Request<Kind> = Extract<RunRequest, { kind: Kind }>;

/** The message, without the list of calls that the table replaces. */
function headlineOf({ message, scope, stepId }: Request<'approval'>): string {
  if (!scope) return message.split(/\s\d+ × /)[0] as string;
  const whose = stepId === undefined ? '' : `, for the inner run of step ${stepId}`;
  const files = scope.files.length ? ` Files: ${listed(scope.files)}.` : '';
  return `Approve a plan of ${counted(scope.steps.length, 'step')}, at ${scope.risk} risk${whose}?${files}`;
}

function Approval({ request, selection }: { request: Request<'approval'>; selection: Selection | undefined }) {
  const { calls, plan, scope } = request;
  if (plan?.script !== undefined && !calls.length) {
    return (
      <>
        <Prose text="Approve this script? Any high-risk calls that it makes will be asked about when they are known." />
        <Code source={plan.script} />
      </>
    );
  }
  return (
    <>
      <Prose text={headlineOf(request)} lines={3} />
      {calls.length > 0 && <CallTable calls={calls} selection={selection} />}
      {scope && scope.steps.length > calls.length && (
        <Folded title="The whole plan">{() => <Value of={plan} />}</Folded>
      )}
    </>
  );
}

function Halt({ request: { reason, effects } }: { request: Request<'halted'> }) {
  const calls = useMemo(
    () =>
      effects.map(({ certain, undoable, ...call }) => ({
        ...call,
        risk: 'low' as const,
        warnings: [...(certain ? [] : ['may not have happened']), ...(undoable ? [] : ['cannot be undone'])],
      })),
    [effects],
  );
  return (
    <>
      <Prose text={`${reason.message} These effects are in place:`} lines={4} />
      <CallTable calls={calls} selection={undefined} />
    </>
  );
}

export const RequestSubject = ({ request, selection }: { request: RunRequest; selection: Selection | undefined }) => (
  <Scroller className="matter">
    {request.kind === 'approval' ? (
      <Approval request={request} selection={selection} />
    ) : request.kind === 'halted' ? (
      <Halt request={request} />
    ) : (
      <Prose text={request.message} />
    )}
    {(request.kind === 'doubt' || request.kind === 'result') && <Value of={request.input} />}
    {request.kind === 'result' && request.dueAt && (
      <p className="quiet">The wait times out at {dateTime(request.dueAt)}.</p>
    )}
  </Scroller>
);
