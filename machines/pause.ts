import { assign, setup } from 'xstate';
import type { Time } from './context.js';
import { stamp, type Written } from './record.js';
import type { Report } from './run/events.js';
import type { RunState } from './run/state.js';

type PauseEvent = Time &
  ({ type: 'reported'; report: Report } | { type: 'settled'; lingering?: string[]; asleep?: boolean });

/** Takes over when the agent's actor is stopped. It decides nothing: it records how the calls in flight end, then the pause. */
export const pauseMachine = setup({
  types: {} as { context: Partial<Written> & { run: RunState }; input: RunState; events: PauseEvent },
  actions: {
    record: assign(({ context: { run }, event }) => {
      if (event.type === 'reported') return stamp(run, event.report, event);
      const { lingering, asleep } = event;
      return stamp(
        run,
        { type: 'run.paused', ...(lingering?.length && { lingering }), ...(asleep && { asleep }) },
        event,
      );
    }),
  },
}).createMachine({
  id: 'pause',
  context: ({ input }) => ({ run: input }),
  initial: 'settling',
  states: {
    settling: { on: { reported: { actions: 'record' }, settled: { actions: 'record', target: 'paused' } } },
    paused: { type: 'final' },
  },
});
