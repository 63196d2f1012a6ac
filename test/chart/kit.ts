import { resultOf } from 'planchart';
import { createActor, waitFor } from 'xstate';

/** Starts an agent's machine, with some of its guards or actors replaced. */
export const start = (agent, replaced = {}, options = {}) =>
  createActor(agent.machine.provide(replaced), { input: { goal: 'goal', id: 'run' }, ...options }).start();

/** The run, once it has ended or needs a person. */
export async function atRest(actor) {
  const { context } = await waitFor(actor, ({ status, context }) => status === 'done' || context.resting);
  return resultOf(context.run);
}

export function answer(actor, { requests: [{ id }] }, response) {
  actor.send({ type: 'respond', requestId: id, response });
  return atRest(actor);
}

/** Stops an actor as @xstate/react does, under StrictMode or Activity: so that the same actor can start again. */
export function suspend(actor) {
  const actors = [actor, ...Object.values(actor.getSnapshot().children)];
  const snapshots = actors.map((each) => each.getSnapshot());
  for (const each of actors) each.observers = new Set();
  actor.stop();
  for (const [at, each] of actors.entries()) Object.assign(each, { _processingStatus: 0, _snapshot: snapshots[at] });
}
