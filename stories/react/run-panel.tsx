import { useMachine } from '@xstate/react';
import { type Agent, type RunRequest, type RunResponse, resultOf } from 'planchart';
import { useState } from 'react';

type Respond = (response: RunResponse) => void;

/** The second click of a double click may land on the next request, which nobody has read, so it is ignored. */
const Reply = ({ label, onClick }: { label: string; onClick(): void }) => (
  <button type="button" style={{ marginRight: '0.5rem' }} onClick={(event) => event.detail <= 1 && onClick()}>
    {label}
  </button>
);

function Approval({ request, respond }: { request: RunRequest; respond: Respond }) {
  const [feedback, setFeedback] = useState('');
  // A plan comes with its scope. A single call, whose input was not known with the plan, stands for itself.
  const scope = request.kind === 'approval' ? request.scope : undefined;
  const calls = scope?.steps ?? [{ id: request.stepId, tool: request.tool, input: request.input }];
  return (
    <fieldset>
      <legend>{request.message}</legend>
      <ul>
        {calls.map(({ id, tool, input }) => (
          <li key={id}>
            {tool} <code>{input === undefined ? 'filled in as the run goes' : JSON.stringify(input)}</code>
          </li>
        ))}
      </ul>
      <Reply label="Approve" onClick={() => respond({ type: 'approve' })} />
      <Reply label="Reject" onClick={() => respond({ type: 'reject', feedback })} />
      <label>
        Feedback, to replan <input value={feedback} onChange={(event) => setFeedback(event.target.value)} />
      </label>
    </fieldset>
  );
}

/** Runs a goal for as long as it is mounted: shows each step, and asks for approval. */
export function RunPanel({ agent, goal }: { agent: Agent; goal: string }) {
  const [snapshot, send] = useMachine(agent.machine, { input: { goal } });
  const run = resultOf(snapshot.context.run);
  return (
    <section aria-label="Run">
      <h2>{goal}</h2>
      <p role="status">{snapshot.value}</p>
      <ol aria-label="Steps">
        {run.steps.map(({ id, tool, description, status, attempts, errors }) => (
          <li key={id}>
            {description ?? tool}: <b>{status}</b>
            {attempts > 1 && `, attempt ${attempts}`}
            {status !== 'succeeded' && errors.length > 0 && <small> {errors.at(-1)?.message}</small>}
          </li>
        ))}
      </ol>
      {run.requests.map((request) =>
        request.kind === 'approval' ? (
          <Approval
            key={request.id}
            request={request}
            respond={(response) => send({ type: 'respond', requestId: request.id, response })}
          />
        ) : (
          <p key={request.id}>{request.message}</p>
        ),
      )}
      {run.status === 'done' && <p>{typeof run.answer === 'string' ? run.answer : JSON.stringify(run.answer)}</p>}
      {run.status === 'aborted' && <p role="alert">{run.reason.message}</p>}
      {snapshot.status === 'active' && (
        <button type="button" onClick={() => send({ type: 'cancel' })}>
          Cancel
        </button>
      )}
    </section>
  );
}
