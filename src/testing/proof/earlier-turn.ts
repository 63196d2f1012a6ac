// The run before this one in a scenario's thread. It made one booking, as the step `t`.
import type { CheckedStep } from '../../../machines/plan/plan.js';
import { stamp } from '../../../machines/record.js';
import { type EventBody, journalFormat } from '../../../machines/run/events.js';
import { findStep } from '../../../machines/run/queries.js';
import { emptyRun, type StepState } from '../../../machines/run/state.js';
import { type Borrowing, inheritedOf, turnsAfter } from '../../../machines/run/thread.js';
import type { Store } from '../../stores/store.js';
import { calls } from './outcomes.js';
import { epoch } from './world.js';

const goal = 'Book it';

function journalOf(thread: string) {
  const step: CheckedStep = { id: 't', tool: 'book', args: {}, effect: 'write', risk: 'low', known: true };
  const about = { id: `${thread}-earlier`, goal, nonce: thread, thread: { id: thread, turns: [] } };
  const bodies: EventBody[] = [
    { type: 'run.started', format: journalFormat, mode: 'plan', budget: {}, plan: {}, ...about },
    { type: 'plan.accepted', plan: { steps: [step], answer: 'ok' } },
    { type: 'attempt.started', stepId: 't', attempt: 1 },
    { type: 'attempt.ended', stepId: 't', outcome: calls.returns },
    { type: 'step.succeeded', stepId: 't' },
    { type: 'run.ended', status: 'done' },
  ];
  let run = emptyRun;
  const events = bodies.map((body) => {
    const written = stamp(run, body, { at: epoch, skewMs: 0 });
    run = written.run;
    return written.event;
  });
  return { events, run };
}

export const threadOf = (id: string) => ({ id, turns: turnsAfter(journalOf(id).run, []) });

export function borrowed(thread: string, borrowings: Borrowing[]) {
  const { run } = journalOf(thread);
  return borrowings.flatMap(({ ids = [] }) =>
    ids.flatMap(([here, there]) => inheritedOf(run, findStep(run, there) as StepState, here, 'turn')),
  );
}

export async function storeEarlierTurn(store: Store, thread: string): Promise<void> {
  const { events, run } = journalOf(thread);
  const lease = await store.claim(run.about.id, { create: { goal, thread }, onCancel() {}, onLost() {} });
  await lease.append({ events, sync: false, status: 'done', usage: run.usage });
  await lease.release();
}
