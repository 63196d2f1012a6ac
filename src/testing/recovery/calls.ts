import type { RunResponse } from '../../../machines/run/events.js';
import { attempt } from '../../agent/flight.js';
import { classify, NoEffectError } from '../../tools/faults.js';
import type { SimulatedClock } from '../simulated-clock.js';
import type { Course, FaultKind } from './course.js';
import type { Call } from './intercept.js';
import { forever, type Life } from './life.js';

const faults: readonly FaultKind[] = ['lost-reply', 'timeout', 'transient'];
/** A cancel does not reach a reconcile or an undo. */
const faultsOfAttempt: readonly FaultKind[] = [...faults, 'cancel'];

// Taken now, so that a test runner's fake timers do not replace them.
const { setTimeout, clearTimeout } = globalThis;
/** The least real time that a call is given, so that a busy machine does not time it out. */
const patienceMs = 2000;
/** The real time given to a call that has hung in an earlier schedule. */
const impatienceMs = 20;

/** Keeps the simulated time still while real work goes on. Resolves to false if it is still going after `limitMs`. */
export function outwait(clock: SimulatedClock, work: Promise<unknown>, limitMs: number): Promise<boolean> {
  return clock.hold(
    new Promise((resolve) => {
      const timer = setTimeout(resolve, limitMs, false);
      const end = () => {
        clearTimeout(timer);
        resolve(true);
      };
      work.then(end, end);
    }),
  );
}

const untilAborted = (signal: AbortSignal): Promise<never> =>
  new Promise((_, reject) => {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => reject(signal.reason));
  });

export interface Surroundings {
  world: unknown;
  clock: SimulatedClock;
  course: Course;
  /** The places of calls that never ended, over all schedules. */
  hung: Set<string>;
  /** By idempotency key, what became of the calls that reached the tool: `undefined` where that cannot be told. */
  truth: Map<string, RunResponse | undefined>;
  cancel(): void;
  checkWorld(): Promise<void>;
}

/** Calls the user's code, remembers what came of it, and looks at the world. */
async function reach({ world, clock, course, hung, truth, checkWorld }: Surroundings, call: Call, place: string) {
  const { name, verb, tool, context } = call;
  const { key } = context;
  const before = truth.has(key) ? truth.get(key) : ({ type: 'not-happened' } as const);
  const tell = (response: RunResponse | undefined) => {
    if (verb === 'call' && before?.type !== 'happened') truth.set(key, response);
  };
  // A key ends in the step's place in its run.
  const noteCall = () => course.happened(`${name} ${verb} ${/\d+(-undo)?$/.exec(key)?.[0]}`);
  // A call that should change nothing is taken at its word, unless the world shows otherwise.
  const picture = tool.effect === 'read' || verb === 'reconcile' ? course.picture(world) : undefined;
  if (picture === undefined) noteCall();
  course.hasCalled = true;
  tell(undefined);
  const reply = attempt(call.make);
  const ended = reply.then(
    (output) => tell({ type: 'happened', output: output as never }),
    (error) => tell(classify(error, clock.now(), true).kind === 'refused' ? before : undefined),
  );
  const looked = ended.then(() => {
    if (picture !== undefined && picture !== course.picture(world)) noteCall();
    return clock.hold(checkWorld());
  });
  const limitMs = hung.has(place) ? impatienceMs : Math.max(tool.timeoutMs, patienceMs);
  if (!(await outwait(clock, ended, limitMs))) hung.add(place);
  await looked;
  return { reply };
}

/** One call of a tool, a reconcile or an undo, with the fault that the schedule has for it. */
export async function callWithFault(around: Surroundings, life: Life, call: Call): Promise<unknown> {
  if (life.isOver) return forever();
  const { clock, course } = around;
  const what = `at ${call.name} ${call.verb}`;
  const place = course.place(what);
  const isCancellable = call.verb === 'call' && !course.unseen.has('cancel');
  const fault = course.strike(isCancellable ? faultsOfAttempt : faults, place);
  if (fault === 'cancel') course.unseen.add(fault);
  const mark = `${fault} ${place}`;
  course.unseen.add(fault ? mark : what);
  // Replies come back in the order of the calls, however long each really takes.
  const turn = clock.sleep(0);
  try {
    const reached = fault === 'transient' ? undefined : await reach(around, call, place);
    await turn;
    if (life.isOver) return await forever();
    if (!reached) throw new NoEffectError('Too many requests (injected).', { transient: true });
    if (!fault) return await reached.reply;
    if (fault === 'lost-reply')
      throw Object.assign(new Error('The reply was lost (injected).'), { code: 'ECONNRESET' });
    if (fault === 'cancel') around.cancel();
    return await untilAborted(call.context.signal);
  } finally {
    course.unseen.delete(fault ? mark : what);
  }
}
