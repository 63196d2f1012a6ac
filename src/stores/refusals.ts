import { PlanchartError } from '../../machines/errors.js';

const refusals = {
  'run-exists': 'already exists. Resume it, or choose another id.',
  'run-not-found': 'is not in this store. Check the id, and that this is the store that the run was started in.',
  'run-busy': 'is being driven by another caller. Wait until it ends or waits, or cancel it.',
  'lease-lost': 'is no longer held by this driver, which has stopped. Follow its events, or resume it.',
};

/** What every store says when it turns a call down. */
export const refusal = (code: keyof typeof refusals, runId: string) =>
  new PlanchartError(code, `Run ${JSON.stringify(runId)} ${refusals[code]}`, { runId });

export const outOfOrder = (runId: string, last: number, given: number) =>
  new PlanchartError(
    'store-failed',
    `Run ${JSON.stringify(runId)} ends at event ${last}, so event ${given} cannot come next.`,
    { runId },
  );

export const threadBusy = (runId: string, thread: string, other: string) =>
  new PlanchartError(
    'run-busy',
    `Run ${JSON.stringify(runId)} cannot be driven while run ${JSON.stringify(other)} of the same thread, ${JSON.stringify(thread)}, is. Wait until that one ends or waits, or steer or cancel it.`,
    { runId },
  );
