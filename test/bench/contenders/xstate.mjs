// The floor: an XState machine with two transitions a step, which checks and records nothing.
import { assign, createActor, fromPromise, setup, toPromise } from 'xstate';
import { contend, lookup, makePlan } from './workload.mjs';

const machine = setup({
  actors: { planner: fromPromise(({ input }) => makePlan(input)), tool: fromPromise(({ input }) => lookup(input.i)) },
}).createMachine({
  context: ({ input }) => ({ steps: input, plan: [], results: [] }),
  initial: 'planning',
  states: {
    planning: {
      invoke: {
        src: 'planner',
        input: ({ context }) => context.steps,
        onDone: { target: 'executing', actions: assign({ plan: ({ event }) => event.output }) },
      },
    },
    executing: {
      invoke: {
        src: 'tool',
        input: ({ context }) => context.plan[context.results.length],
        onDone: {
          target: 'observing',
          actions: assign({ results: ({ context, event }) => [...context.results, event.output] }),
        },
      },
    },
    observing: {
      always: [{ guard: ({ context }) => context.results.length < context.plan.length, target: 'executing' }, 'done'],
    },
    done: { type: 'final' },
  },
  output: ({ context }) => context.results.length,
});

await contend(() => ({ run: (_id, steps) => toPromise(createActor(machine, { input: steps }).start()) }));
