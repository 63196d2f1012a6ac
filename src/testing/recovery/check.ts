import { isObject, type Json } from '../../../machines/json.js';
import type { Plan } from '../../../machines/plan/plan.js';
import type { RunEvent } from '../../../machines/run/events.js';
import type { RunResult } from '../../../machines/run/result.js';
import { counted } from '../../../machines/text.js';
import type { AgentOptions } from '../../agent/options.js';
import {
  aBoolean,
  aFunction,
  anObject,
  aString,
  checkedLater,
  checkOptions,
  invalid,
  type Rule,
  wholeNumber,
} from '../../option-rules.js';
import { Execution, isRollback, numbering } from './execution.js';
import { type Shared, trial, type Verdict } from './trial.js';

export interface RecoverySetup<World> {
  /** Whatever the tools change, for `always` and `atEnd` to look at. */
  world: World;
  /** Those of `createAgent`. The check brings its own `store` and `clock`. */
  options: AgentOptions;
  /** Called when the schedule is over. */
  close?(): unknown;
}

export interface RecoveryOptions<World> {
  goal: string;
  /** Stands in for the first planning call. */
  plan?: Plan;
  /** As for `agent.run`: what the agent's `context` and `instructions` are made from. */
  meta?: Json;
  /** Makes a fresh world and agent for each schedule. */
  setup(): RecoverySetup<World> | Promise<RecoverySetup<World>>;
  /** Must hold at the start, after every call and at the end. It objects by throwing, or returning false or a string. */
  always(world: World): unknown;
  /** Must hold once the run is done or aborted. It objects in the same ways. */
  atEnd?(world: World, result: RunResult): unknown;
  /** The most faults in one schedule. Default: 2. */
  maxFaults?: number;
  /** Runs only this schedule, taken from a counterexample. */
  schedule?: readonly string[];
  /** Also runs the schedules whose last fault meets a state that has been tried. Default: false. */
  exhaustive?: boolean;
}

export interface Counterexample {
  /** The faults, in order. Pass it as `schedule` to run it again. */
  schedule: string[];
  /** What `always` or `atEnd` said. */
  problem: string;
  /** The problem, what led to it a sentence a line, and how to run it again. */
  message: string;
  /** The journal up to the problem. */
  events: RunEvent[];
}

/** `schedules`: how many were run. */
export type RecoveryReport = { schedules: number } & (
  | { ok: true; counterexample?: undefined }
  | { ok: false; counterexample: Counterexample }
);

const rules: Record<keyof RecoveryOptions<unknown>, Rule> = {
  goal: aString,
  plan: anObject,
  meta: checkedLater,
  setup: aFunction,
  always: aFunction,
  atEnd: aFunction,
  maxFaults: wholeNumber(0),
  schedule: [
    'the schedule of a counterexample, a list of strings',
    (faults) => Array.isArray(faults) && faults.every((fault) => typeof fault === 'string'),
  ],
  exhaustive: aBoolean,
};

const refuse = (problem: string) => invalid('checkRecovery', problem);

function counterexampleOf(schedule: readonly string[], problem: string, execution: Execution): Counterexample {
  const message = [
    `With ${schedule.length ? counted(schedule.length, 'fault') : 'no fault at all'}, ${problem}`,
    '',
    ...execution.narration(),
    '',
    `To run this alone, pass schedule: ${JSON.stringify(schedule)}`,
  ].join('\n');
  return { schedule: [...schedule], problem, message, events: execution.events() };
}

/** A check of a run that never gets going would pass, and prove nothing. */
function requireProgress({ stuckOn, result }: Verdict): void {
  if (stuckOn?.kind === 'result')
    throw refuse(`the run waits for the result of ${stuckOn.tool}. Have the agent's "onRequest" respond with one.`);
  const why = stuckOn?.kind === 'blocked' ? `is blocked: ${stuckOn.message}` : undefined;
  const idle = result?.usage.toolCalls === 0 && `calls no tool. ${result.reason?.message ?? ''}`.trim();
  if (why ?? idle) throw refuse(`there is nothing to check, because even with no fault the run ${why ?? idle}`);
}

/**
 * Runs an agent's own tools under a crash at every journal boundary, a cancel at every point, and at every call a lost
 * reply, a timeout, a transient failure, a late commit and a 4xx after the effect, singly and in pairs, on a simulated
 * clock; and under a replan that goes back to each value that was overwritten. The counterexample is the one with the
 * fewest faults, and then the fewest events.
 */
export async function checkRecovery<World>(options: RecoveryOptions<World>): Promise<RecoveryReport> {
  checkOptions('checkRecovery', options, rules);
  const { goal, plan, meta, setup, always, atEnd, schedule: only, maxFaults = 2, exhaustive = false } = options;
  if (!setup) throw refuse('"setup" is missing. Give a function that returns a fresh { world, options }.');
  if (!always && !atEnd) throw refuse('"always" is missing. Give a function of the world that must always hold.');
  const shared: Shared = { start: { goal, plan, meta }, hung: new Set(), specs: new Map() };

  async function run(execution: Execution): Promise<Verdict> {
    const made = await setup();
    if (!isObject(made?.options))
      throw refuse('"setup" must return { world, options }, with the options of createAgent.');
    const { world } = made;
    const subject = {
      world,
      options: made.options,
      always: () => always?.(world),
      atEnd: (end: RunResult) => atEnd?.(world, end),
    };
    return trial(subject, execution, shared).finally(() => made.close?.());
  }

  const isFull = (schedule: readonly string[]) => schedule.length >= maxFaults || schedule.some(isRollback);
  const numberOf = numbering();
  const tried = new Set<string>();
  let schedules = 0;
  for (let level = [only ?? []]; level.length; ) {
    const next: string[][] = [];
    let missed = 0;
    let shortest: Counterexample | undefined;
    for (const schedule of level) {
      const execution = new Execution(schedule, only || isFull(schedule) ? undefined : numberOf);
      const verdict = await run(execution);
      schedules++;
      if (execution.due.size) missed++;
      if (verdict.problem) {
        if (shortest && shortest.events.length <= execution.events().length) continue;
        const injected = schedule.filter((fault) => !execution.due.has(fault));
        shortest = counterexampleOf(injected, verdict.problem, execution);
      } else if (only && execution.due.size) {
        throw refuse(`the run never came to "${[...execution.due][0]}". Leave "schedule" out to try every fault anew.`);
      } else if (!schedule.length) requireProgress(verdict);

      for (const { fault, stateKey } of execution.nextFaults) {
        if (exhaustive || !schedule.length || !tried.has(stateKey)) next.push([...schedule, fault]);
        tried.add(stateKey);
      }
    }
    if (shortest) return { ok: false, schedules, counterexample: shortest };
    if (missed > level.length / 2) {
      const advice =
        'Make the world, the tools and the planner anew inside "setup", and have them behave the same each time';
      throw refuse(`${missed} of ${level.length} runs took another path, and never came to their fault. ${advice}.`);
    }
    level = next;
  }
  return { ok: true, schedules };
}
