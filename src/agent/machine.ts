import { fromCallback, fromPromise } from 'xstate';
import { agentMachine } from '../../machines/agent.js';
import type { RunInput } from '../../machines/context.js';
import type { Job } from '../../machines/jobs.js';
import { askPlanner, askVerifier } from './asks.js';
import { execute } from './executor.js';
import { offer } from './offer.js';
import { open } from './open.js';
import type { Setup } from './options.js';
import { rehearse } from './rehearse.js';
import { review } from './review.js';
import { links, register, Session, sessionOf } from './session.js';

export type AgentMachine = typeof agentMachine;

/** An actor that does one piece of work with the session of the chart that invoked it. */
const actor = <Output, Input extends { driver: string }>(
  work: (session: Session, input: Input, signal: AbortSignal) => Promise<Output>,
) =>
  fromPromise<Output, Input>(({ input, system, signal }) => {
    const session = sessionOf(system, input.driver);
    const result = work(session, input, signal);
    // React starts a stopped actor again, with a new session, and XState would then deliver the old one's result.
    // It is dropped at the very moment of delivery, as a stop can come between any two ticks.
    const ifCurrent = (deliver: (value: unknown) => void) => (value: unknown) =>
      sessionOf(system, input.driver) === session && deliver(value);
    const then = result.then.bind(result);
    // biome-ignore lint/suspicious/noThenProperty: it is a promise, and this is how XState hears of its result.
    return Object.assign(result, { then: (...hearers: (() => void)[]) => then(...hearers.map(ifCurrent)) });
  });

const asking = (ask: typeof askPlanner) =>
  actor(async (session, _: RunInput) => ({ reply: await ask(session), ...session.time() }));

/** The chart with its actors provided. */
export function provide(setup: Setup): AgentMachine {
  const machine: AgentMachine = agentMachine.provide({
    actors: {
      executor: fromCallback<Job, { driver: string }>(({ input, system, receive, sendBack }) => {
        const session = new Session(setup, links.get(system) ?? {}, machine, sendBack);
        const unregister = register(system, input.driver, session);
        receive((job) => execute(session, job));
        sendBack({ type: 'attached' });
        return () => {
          unregister();
          session.stop();
        };
      }),
      open: actor(open),
      plan: asking(askPlanner),
      check: actor(async (session, { run }: RunInput) => ({
        ...(await review(session.setup, run)),
        ...session.time(),
      })),
      rehearse: actor(async (session, { run }: RunInput) => ({
        ...(await rehearse(session.setup, run)),
        ...session.time(),
      })),
      verify: asking(askVerifier),
      close: actor((session) => session.close()),
      offer: actor(offer),
    },
    actions: {
      write: ({ context, system, self }, { event, run }) => sessionOf(system, context.driver)?.write(event, run, self),
    },
  });
  return machine;
}
