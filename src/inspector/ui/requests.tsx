import { useState } from 'react';
import type { Json } from '../../../machines/json.js';
import type { Plan, Scope } from '../../../machines/plan/plan.js';
import type { RunRequest, RunResponse } from '../../../machines/run/events.js';
import { plainText } from '../../../machines/text.js';
import type { Command } from '../protocol.js';
import { Badge, Problem, Some, Value } from './parts.js';

export type Send = (command: Command) => Promise<unknown>;

/** Sends one command at a time, and keeps the reason if it is refused. */
export function useCommand(send: Send | undefined) {
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  async function act(commandOf: () => Command): Promise<void> {
    setBusy(true);
    setProblem(undefined);
    try {
      await send?.(commandOf());
    } catch (error) {
      setProblem(error instanceof SyntaxError ? `That is not JSON: ${error.message}` : (error as Error).message);
    }
    setBusy(false);
  }
  return { isBusy, problem, act };
}

const titles: Record<RunRequest['kind'], string> = {
  approval: 'Needs approval',
  halted: 'Halted',
  doubt: 'Did it happen?',
  question: 'The planner asks',
  blocked: 'Blocked',
};

const hints: Partial<Record<RunRequest['kind'], string>> = {
  approval: 'To reject: say what to change, or leave this empty to abort',
  doubt: 'If it happened: its output as JSON, for later steps',
  question: 'Your answer',
};

function ScopeList({ scope, plan }: { scope: Scope; plan: Plan | undefined }) {
  return (
    <div className="scope">
      <Some items={[...scope.steps.entries()]}>
        {([index, { id, tool, risk, input, reuses }]) => (
          <details key={id} open={risk === 'high'}>
            <summary>
              <b>{tool}</b> <span className="quiet">{id}</span>
              {reuses ? (
                <Badge of="kept">reuses {reuses}</Badge>
              ) : (
                risk !== 'low' && <Badge of={risk}>{risk} risk</Badge>
              )}
            </summary>
            <Value of={input ?? plan?.steps[index]?.args ?? {}} />
          </details>
        )}
      </Some>
    </div>
  );
}

function Form({ request, send }: { request: RunRequest; send: Send }) {
  const { isBusy, problem, act } = useCommand(send);
  const [text, setText] = useState('');
  const [draft, setDraft] = useState<string>();
  const plan = request.kind === 'approval' ? request.plan : undefined;
  const button = (label: string, onClick: () => void, className = '', isReady = true) => (
    <button type="button" className={`button ${className}`} disabled={isBusy || !isReady} onClick={onClick}>
      {label}
    </button>
  );
  const reply = (responseOf: () => RunResponse) => () =>
    act(() => ({ type: 'respond', requestId: request.id, response: responseOf() }));
  const approve = reply(() => ({ type: 'approve' }));
  const edit = reply(() => ({ type: 'edit', plan: JSON.parse(draft ?? '') as Plan }));
  const reject = reply(() => ({ type: 'reject', ...(text.trim() && { feedback: text }) }));
  const happened = reply(() => ({ type: 'happened', output: JSON.parse(text.trim() || 'null') as Json }));
  const notHappened = reply(() => ({ type: 'not-happened' }));
  const answer = reply(() => ({ type: 'answer', text }));
  const hint = hints[request.kind];

  if (draft !== undefined) {
    return (
      <div className="form">
        <textarea
          className="code"
          aria-label="The plan"
          rows={12}
          spellCheck={false}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        <Problem>{problem}</Problem>
        {button('Approve the edited plan', edit, 'primary')}
        {button('Discard edits', () => setDraft(undefined))}
      </div>
    );
  }
  return (
    <div className="form">
      {hint && (
        <textarea
          aria-label={hint}
          placeholder={hint}
          rows={1}
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
      )}
      <Problem>{problem}</Problem>
      {request.kind === 'approval' && button('Approve', approve, 'primary')}
      {plan && button('Edit', () => setDraft(JSON.stringify(plan, null, 2)))}
      {request.kind === 'approval' && button(text.trim() ? 'Reject and replan' : 'Reject and abort', reject, 'danger')}
      {request.kind === 'doubt' && button('It happened', happened)}
      {request.kind === 'doubt' && button('It did not happen', notHappened)}
      {request.kind === 'question' && button('Answer', answer, 'primary', text.trim() !== '')}
      {request.kind === 'blocked' && button('Resume', () => act(() => ({ type: 'resume' })), 'primary')}
    </div>
  );
}

/** An open request. Without `send`, `why` says where it can be answered. */
export function RequestCard({ request, send, why }: { request: RunRequest; send: Send | undefined; why: string }) {
  return (
    <article className="request" aria-label={titles[request.kind]}>
      <h3>{titles[request.kind]}</h3>
      <p>{plainText(request.message)}</p>
      {request.kind === 'approval' && request.scope && <ScopeList scope={request.scope} plan={request.plan} />}
      {request.input !== undefined && request.kind !== 'blocked' && <Value of={request.input} />}
      {send ? <Form request={request} send={send} /> : <p className="quiet">{why}</p>}
    </article>
  );
}
