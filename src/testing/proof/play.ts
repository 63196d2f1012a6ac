import type { AgentEvent } from '../../../machines/context.js';
import type { RunEvent } from '../../../machines/run/events.js';
import { fold } from '../../../machines/run/fold.js';
import { type RunResult, resultOf } from '../../../machines/run/result.js';
import { memoryStore } from '../../stores/memory.js';
import type { Store } from '../../stores/store.js';
import type { Move } from './moves.js';
import { type AgentActor, Stage, type Staging } from './stage.js';
import type { World } from './world.js';

/** One thing that happens to a run, and where the chart comes to rest after it. */
export interface PathStep {
  /** Such as `a (book) is lost` or `a person approves`. */
  text: string;
  /** `undefined` after a crash or a pause, when no actor drives the run. */
  state: string | undefined;
  /** What the step adds to the journal. */
  events: RunEvent[];
  run: RunResult;
}

export interface PlayOptions {
  /** Default: `memoryStore()`. Each play makes a new run in it. */
  store?: Store;
  /** Called once the real actor has come to rest and agrees with the step. A crash or a pause brings a new actor. */
  onStep?(step: PathStep, actor: AgentActor | undefined): unknown;
  /** Gives a person's event to a running actor, say by clicking a button. Default: `actor.send(event)`. */
  send?(event: AgentEvent, actor: AgentActor): unknown;
}

/** A step, with the moves that make it up and the model's world after them. */
export interface Scene {
  step: PathStep;
  moves: Move[];
  world: World;
}

const isToolWork = (name: string) => /^(call|reconcile|undo) /.test(name);

/** What the model and the runner must agree on. They differ in ids, in wording, and in what they know of an inner run. */
function factsOf(state: unknown, events: RunEvent[], run: RunResult, work: string[]): Record<string, unknown> {
  return {
    'the state': state,
    'the events': events.map((event) =>
      [event.type, 'stepId' in event && event.stepId, event.state, event.guard].filter(Boolean).join(' '),
    ),
    'the calls in flight': work.filter(isToolWork).sort(),
    'the result': [run.status, run.answer, run.reason?.code],
    'the steps': run.steps.map(({ id, status, attempts, input, output }) => [id, status, attempts, input, output]),
    'the requests': run.requests.map(({ kind, stepId }) => [kind, stepId]),
    'the replans': run.replans.map(({ trigger, stepId }) => [trigger, stepId]),
    'the outstanding effects': run.outstanding.map(({ stepId, certain }) => [stepId, certain]),
  };
}

/** Takes the real runner along a path. Rejects at the first step where it and the model differ. */
export async function play(
  scenes: Scene[],
  setting: Pick<Staging, 'scenario' | 'extend'>,
  { store = memoryStore(), onStep, send = (event, actor) => actor.send(event) }: PlayOptions,
): Promise<RunResult> {
  const staging = { ...setting, store, send, id: `path-${crypto.randomUUID()}` };
  const journal: RunEvent[] = [];
  let stage = new Stage(staging);
  try {
    for (const [index, { step, moves, world }] of scenes.entries()) {
      const last = moves.at(-1);
      if (last?.cut) stage.process.failAfter(step.events.length);
      for (const move of moves) await stage.make(move);
      await stage.process.quiet();
      if (last?.cut || last?.type === 'crash') {
        await stage.process.die();
        stage = new Stage(staging);
      }

      const snapshot = stage.actor?.getSnapshot();
      if (snapshot?.status === 'error') throw snapshot.error;
      const added = await store.read(staging.id, journal.length);
      journal.push(...added);
      const real = factsOf(
        world.stopping ? undefined : snapshot?.value,
        added.filter(({ type }) => type !== 'attempt.progressed'),
        resultOf(fold(journal), !!world.snapshot),
        [...stage.waiting].map(({ name }) => name),
      );
      const work = world.work.map(({ kind, stepId }) => `${kind} ${stepId}`);
      for (const [what, fact] of Object.entries(factsOf(step.state, step.events, step.run, work))) {
        const [expected, found] = [JSON.stringify(fact), JSON.stringify(real[what])];
        if (expected === found) continue;
        const story = scenes.slice(0, index + 1).map(({ step }, at) => `  ${at + 1}. ${step.text}`);
        throw new Error(
          [`The run left its path. After:`, ...story, `${what} should be ${expected},`, `not ${found}.`].join('\n'),
        );
      }
      await onStep?.(step, stage.actor);
    }
    return resultOf(fold(journal));
  } finally {
    await stage.process.die();
  }
}
