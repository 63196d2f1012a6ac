import type { RunResponse } from '../../../machines/run/events.js';
import { Suspension } from '../../agent/suspension.js';
import { attempt } from '../../agent/task.js';
import { classify, NoEffectError } from '../../tools/faults.js';
import type { ToolContext } from '../../tools/tool.js';
import type { SimulatedClock } from '../simulated-clock.js';
import { type Execution, type FaultKind, worldJson } from './execution.js';
import { type Call, shortSettleMs } from './intercept.js';
import { forever, type SimulatedProcess } from './process.js';
import { type Assignment, assignmentsOf, type Leaves, leavesOf, overwrittenBy, type Rollback } from './rollback.js';

function faultsAt({ verb, tool }: Call, isCancelled: boolean): FaultKind[] {
  const faults: FaultKind[] = ['lost-reply', 'timeout', 'transient'];
  // A cancel does not reach a reconcile or an undo.
  if (verb !== 'call') return faults;
  if (!isCancelled) faults.push('cancel');
  if (tool.effect === 'write' && tool.settleMs !== 0) faults.push('late-commit');
  if (tool.effect !== 'read' && !tool.atomic) faults.push('4xx-after-effect');
  return faults;
}

const httpError = (status: number, text: string) => Object.assign(new Error(`${text} (injected).`), { status });

// Taken now, so that a test runner's fake timers do not replace them.
const { setTimeout, clearTimeout } = globalThis;
/** The least real time that a call is given, so that a busy machine does not time it out. */
const leastWaitMs = 2000;
/** The real time given to a call that has hung in an earlier schedule. */
const hungWaitMs = 20;

/** Keeps the simulated time still while real work goes on. Resolves to false if it is still going after `limitMs`. */
export function holdClock(clock: SimulatedClock, work: Promise<unknown>, limitMs: number): Promise<boolean> {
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

export interface Environment {
  world: unknown;
  clock: SimulatedClock;
  execution: Execution;
  /** The places of calls that never ended, over all schedules. */
  hung: Set<string>;
  /** By idempotency key, what became of the calls that reached the tool: `undefined` where that cannot be told. */
  truth: Map<string, RunResponse | undefined>;
  /** Calls that the provider has yet to carry out, though it has answered. */
  lateCommits: Set<Promise<unknown>>;
  assignments: Assignment[];
  /** Set once that fault has struck. */
  rollback?: Rollback;
  cancel(): void;
  checkWorld(): Promise<void>;
}

/** Calls the user's code, remembers what came of it, and looks at the world. */
async function invoke({ world, clock, execution, hung, truth, checkWorld }: Environment, call: Call, place: string) {
  const { name, verb, tool, context } = call;
  const { key } = context;
  const before = truth.has(key) ? truth.get(key) : ({ type: 'not-happened' } as const);
  const tell = (response: RunResponse | undefined) => {
    if (verb === 'call' && before?.type !== 'happened') truth.set(key, response);
  };
  // A key ends in the step's place in its run.
  const noteCall = () => execution.happened(`${name} ${verb} ${/\d+(-undo)?$/.exec(key)?.[0]}`);
  // A call that should change nothing is taken at its word, unless the world shows otherwise.
  const snapshot = tool.effect === 'read' || verb === 'reconcile' ? execution.snapshot(world) : undefined;
  if (snapshot === undefined) noteCall();
  execution.hasCalled = true;
  tell(undefined);
  const reply = attempt(call.make);
  const ended = reply.then(
    // What a call that goes on elsewhere will return cannot be told.
    (output) => tell(output instanceof Suspension ? undefined : { type: 'happened', output: output as never }),
    (error) => tell(classify(error, clock.now(), tool.atomic).kind === 'refused' ? before : undefined),
  );
  const looked = ended.then(() => {
    if (snapshot !== undefined && snapshot !== execution.snapshot(world)) noteCall();
    return clock.hold(checkWorld());
  });
  const limitMs = hung.has(place) ? hungWaitMs : Math.max(tool.timeoutMs, leastWaitMs);
  if (!(await holdClock(clock, ended, limitMs))) hung.add(place);
  await looked;
  return { reply };
}

/** The provider goes on with the call, whatever becomes of the process that made it. */
function commitLate(env: Environment, call: Call, place: string): void {
  env.execution.happened(`late ${call.name}`);
  env.execution.hasCalled = true;
  const commit = env.clock.sleep(shortSettleMs - 1).then(() => invoke(env, call, place));
  env.lateCommits.add(commit);
  commit.then(() => env.lateCommits.delete(commit));
}

/** Notes what a call has set. If it overwrote what an earlier one set, the schedule may have a replan go back to that. */
function considerRollback(env: Environment, { tool, context }: Call, place: string, before: Leaves): void {
  const step = env.execution.stepWith(context.key);
  if (!step || env.rollback) return;
  const after = leavesOf(worldJson(env.world));
  const rollback = overwrittenBy(env.assignments, before, after);
  if (tool.effect !== 'read') env.assignments.push(...assignmentsOf(step.spec, step.input ?? null, before, after));
  if (!rollback || !env.execution.inject(['rollback'], place)) return;
  env.rollback = rollback;
  (context as ToolContext).requestReplan(`Go back to what step ${rollback.step.id} did (injected).`);
}

/** One call of a tool, a reconcile or an undo, with the fault that the schedule has for it. */
export async function callWithFault(env: Environment, host: SimulatedProcess, call: Call): Promise<unknown> {
  if (host.isOver) return forever();
  const { clock, execution } = env;
  const what = `at ${call.name} ${call.verb}`;
  const place = execution.place(what);
  const fault = execution.inject(faultsAt(call, execution.unseen.has('cancel')), place);
  if (fault === 'cancel') execution.unseen.add(fault);
  const mark = `${fault} ${place}`;
  execution.unseen.add(fault ? mark : what);
  // Replies come back in the order of the calls, however long each really takes.
  const turn = clock.sleep(0);
  try {
    const before = execution.mayRollBack && call.verb === 'call' ? leavesOf(worldJson(env.world)) : undefined;
    const reached = fault === 'transient' || fault === 'late-commit' ? undefined : await invoke(env, call, place);
    if (before) considerRollback(env, call, place, before);
    await turn;
    if (fault === 'late-commit') commitLate(env, call, place);
    if (host.isOver) return await forever();
    if (fault === 'late-commit') throw httpError(504, 'Gateway timeout');
    if (fault === '4xx-after-effect') throw httpError(429, 'Too many requests, after the first had worked');
    if (!reached) throw new NoEffectError('Too many requests (injected).', { transient: true });
    if (!fault) return await reached.reply;
    if (fault === 'lost-reply')
      throw Object.assign(new Error('The reply was lost (injected).'), { code: 'ECONNRESET' });
    if (fault === 'cancel') env.cancel();
    return await untilAborted(call.context.signal);
  } finally {
    execution.unseen.delete(fault ? mark : what);
  }
}
