// Brings the engine to where the journal is. A live run and a resumed one take the same way: results in journal order.
import { equal, isObject, type JsonObject } from '../../machines/json.js';
import { builtins, isBareName } from '../../machines/plan/script.js';
import { literal } from '../../machines/plan/values.js';
import { spread } from '../../machines/run/backoff.js';
import { itemAt } from '../../machines/run/list.js';
import {
  findStep,
  isFinished,
  outputOf,
  type RunState,
  type ScriptState,
  type StepState,
  stepAt,
} from '../../machines/run/state.js';
import { brief, clip } from '../../machines/text.js';
import { describeTools } from '../models/tool-search.js';
import { compile } from './compile.js';
import { parseScript, spelledKeys } from './parse.js';
import type { ScriptHost } from './requests.js';
import { type Request, type Result, Sandbox, type Turn } from './sandbox.js';

/** The tool and arguments of the step that a request stands for. */
export function callOf({ kind, name = '', args = null }: Request): { tool: string; args: JsonObject } {
  if (kind === 'call') return { tool: name, args: literal(args) as JsonObject };
  if (kind !== 'derive')
    return { tool: builtins[kind], args: { [kind === 'sleep' ? 'ms' : 'stepId']: isObject(args) ? null : args } };
  const [instruction = null, data = null] = Array.isArray(args) ? args : [];
  return { tool: builtins.derive, args: { value: { $derive: instruction }, data: { $literal: data } } };
}

function resultOf(step: StepState): Result {
  const error = step.phase === 'failed' && step.errors.at(-1);
  return error
    ? { error: { ...error, stepId: step.spec.id } }
    : { output: step.spec.builtin ? (outputOf(step) ?? undefined) : outputOf(step) };
}

/** A script that passed a limit is not run again, and leaves no names. */
export const leavesNames = ({ ending }: ScriptState): boolean => !(ending?.kind === 'failed' && ending.limit);

export class Replay {
  /** The newest script's requests that have no result yet, by their number. */
  readonly waiting = new Map<number, Request & { sentAt: number }>();
  /** How many of its results it has had. */
  heard = 0;
  /** The field names that the scripts so far spell out. */
  readonly spelled = new Set<string>();
  private readonly code = new Map<number, string>();
  private readonly host: ScriptHost;
  private readonly tools: ReadonlySet<string>;
  private readonly isRehearsal: boolean;
  private sandbox: Sandbox | undefined;
  private run!: RunState;
  /** The script that the engine is in, by its number from 0, and how far it has got. */
  private number = -1;
  private ops = 0;
  private isOver = false;

  constructor(host: ScriptHost, isRehearsal: boolean) {
    this.host = host;
    this.tools = new Set(Object.keys(host.policy.tools));
    this.isRehearsal = isRehearsal;
  }

  isReady(run: RunState): boolean {
    return !!this.sandbox && (this.number === run.pastScripts.length || this.code.has(run.pastScripts.length));
  }

  /** Loads the engine, and compiles the scripts that it has yet to run. */
  async prepare(run: RunState): Promise<void> {
    if (!this.sandbox) this.number = -1;
    const scripts = [...run.pastScripts, run.script as ScriptState];
    for (let number = this.number + 1; number < scripts.length; number++) {
      const parts = await parseScript((scripts[number] as ScriptState).source);
      this.code.set(
        number,
        compile(parts, (name) => this.tools.has(name), this.isRehearsal),
      );
      for (const key of spelledKeys(parts)) this.spelled.add(key);
    }
    this.sandbox ??= await Sandbox.create({
      timeZone: run.about.timeZone ?? 'UTC',
      bareNames: [...this.tools].filter(isBareName),
      slack: this.isRehearsal ? 4 : 1,
      outputOf: (stepId) => this.outputOf(stepId),
      describeTools: (query) => describeTools(this.host.specs(), query),
    });
  }

  /** Gives the scripts every result that the journal has for them. Returns what the newest did that is not in the journal. */
  catchUp(run: RunState): Turn {
    this.run = run;
    const { pastScripts } = run;
    for (let number = Math.max(this.number, 0); number < pastScripts.length; number++) {
      const script = pastScripts[number] as ScriptState;
      if (leavesNames(script) && this.sandbox) this.follow(script, number);
    }
    const lost = { kind: 'limit', message: 'An earlier script could not be run again' } as const;
    return this.sandbox
      ? this.follow(run.script as ScriptState, pastScripts.length)
      : { requests: [], misses: [], ending: lost };
  }

  /** Settles one request of the newest script. */
  deliver(op: number, result: Result): Turn {
    const sandbox = this.sandbox as Sandbox;
    const request = this.waiting.get(op);
    this.waiting.delete(op);
    if (request?.kind === 'sleep') sandbox.now = Math.max(sandbox.now, request.sentAt + Number(request.args));
    return this.noted(sandbox.deliver(op, result));
  }

  private noted(turn: Turn): Turn {
    for (const request of turn.requests)
      this.waiting.set(this.ops++, Object.assign(request, { sentAt: this.sandbox?.now ?? 0 }));
    this.isOver = turn.ending !== undefined;
    // Its memory may be full, or its queue of jobs endless.
    if (turn.ending?.kind === 'limit') this.sandbox = undefined;
    return turn;
  }

  private begin(script: ScriptState, number: number): Turn {
    const sandbox = this.sandbox as Sandbox;
    Object.assign(this, { number, heard: 0, ops: 0 });
    this.waiting.clear();
    sandbox.now = script.startedAt;
    const code = this.code.get(number) as string;
    this.code.delete(number);
    return this.noted(
      sandbox.start(code, `script${number}`, Math.floor(spread(`${this.run.about.nonce}/${number}`) * 2 ** 31)),
    );
  }

  private follow(script: ScriptState, number: number): Turn {
    const journaled = (script.end ?? this.run.steps.size) - script.first;
    const all: Turn = { requests: [], misses: [] };
    const diverge = (message: string) => {
      this.isOver = true;
      return {
        requests: [],
        misses: [],
        ending: { kind: 'threw', message: `When it was run again from the journal, the script ${message}` },
      } satisfies Turn;
    };
    for (let turn = this.number === number ? undefined : this.begin(script, number); ; ) {
      for (const [index, request] of turn?.requests.entries() ?? []) {
        const op = this.ops - (turn as Turn).requests.length + index;
        const { tool, args } = callOf(request);
        const spec = op < journaled ? stepAt(this.run, script.first + op).spec : undefined;
        if (!spec) all.requests.push(request);
        else if (spec.tool !== tool || !equal(spec.args, args))
          return diverge(
            `asked for ${tool} ${brief(args)}, where step "${spec.id}" is ${spec.tool} ${brief(spec.args)}`,
          );
      }
      if (turn) all.misses.push(...turn.misses);
      if (turn) Object.assign(all, { ...turn, floating: turn.floating, requests: all.requests, misses: all.misses });
      const position = itemAt(script.results, this.heard);
      if (this.isOver || position === undefined) break;
      if (!this.waiting.has(position - script.first)) break;
      this.heard++;
      turn = this.deliver(position - script.first, resultOf(stepAt(this.run, position)));
    }
    if (this.ops >= journaled || all.ending?.kind === 'limit') return all;
    return diverge(`did not ask for step "${stepAt(this.run, script.first + this.ops).spec.id}"`);
  }

  private outputOf(stepId: string) {
    const step = findStep(this.run, stepId);
    const { first } = this.run.pastScripts[this.number] ?? (this.run.script as ScriptState);
    const output =
      step && step.position < first && (isFinished(step) || step.phase === 'undone') ? outputOf(step) : undefined;
    if (!step || output === undefined) throw new Error(`No earlier plan has a finished step "${clip(stepId)}"`);
    return { tool: step.spec.tool, output };
  }
}
