import { useMachine } from '@xstate/react';
import { type Agent, type RunRequest, type RunResponse, resultOf } from 'planchart';
import { stateOf } from 'planchart/machines';
import { useState } from 'react';

type Respond = (response: RunResponse) => void;

/** The second click of a double click may land on the next request, which nobody has read, so it is ignored. */
const Reply = ({ label, onClick }: { label: string; onClick(): void }) => (
  <button type="button" style={{ marginRight: '0.5rem' }} onClick={(event) => event.detail <= 1 && onClick()}>
    {label}
  </button>
);

const Calls = ({ calls }: { calls: { tool: string; input: unknown; pending?: string[]; undo?: true }[] }) => (
  <ul>
    {Array.from(calls.entries(), ([index, { tool, input, pending, undo }]) => (
      <li key={index}>
        {undo && 'undo '}
        {tool} <code>{JSON.stringify(input)}</code>
        {pending && ` (not yet known: ${pending.join(', ')})`}
      </li>
    ))}
  </ul>
);

function Request({ request, respond }: { request: RunRequest; respond: Respond }) {
  const [feedback, setFeedback] = useState('');
  if (request.kind !== 'approval' && request.kind !== 'halted') return <p>{request.message}</p>;
  return (
    <fieldset>
      {request.kind === 'approval' ? (
        <>
          <legend>Approve these calls?</legend>
          <Calls calls={request.calls} />
          <Reply label="Approve" onClick={() => respond({ type: 'approve' })} />
          <Reply label="Reject" onClick={() => respond({ type: 'reject', feedback })} />
        </>
      ) : (
        <>
          <legend>{request.reason.message} These effects are in place:</legend>
          <Calls calls={request.effects} />
          <Reply label="Continue" onClick={() => respond({ type: 'continue', feedback })} />
          <Reply label="Abort and keep" onClick={() => respond({ type: 'keep' })} />
          <Reply label="Abort and undo" onClick={() => respond({ type: 'undo' })} />
        </>
      )}
      <label>
        Feedback for the planner <input value={feedback} onChange={(event) => setFeedback(event.target.value)} />
      </label>
    </fieldset>
  );
}

/** Runs a goal for as long as it is mounted: shows each step, asks for approval, and asks what to do if the run halts. */
export function RunPanel({ agent, goal }: { agent: Agent; goal: string }) {
  const [snapshot, send] = useMachine(agent.machine, { input: { goal } });
  const run = resultOf(snapshot.context.run);
  return (
    <section aria-label="Run">
      <h2>{goal}</h2>
      <p role="status">{stateOf(snapshot.value)}</p>
      <ol aria-label="Steps">
        {run.steps.map(({ id, tool, description, status, attempts, errors }) => (
          <li key={id}>
            {description ?? tool}: <b>{status}</b>
            {attempts > 1 && `, attempt ${attempts}`}
            {status !== 'succeeded' && errors.length > 0 && <small> {errors.at(-1)?.message}</small>}
          </li>
        ))}
      </ol>
      {run.requests.map((request) => (
        <Request
          key={request.id}
          request={request}
          respond={(response) => send({ type: 'respond', requestId: request.id, response })}
        />
      ))}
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
