// One QuickJS machine, in which a run's scripts take their turns. It reaches nothing but the callbacks given here.

import { Intrinsics, type JSValueHandle, QuickJS } from 'quickjs-wasi';
import type { Json } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import type { Failure } from '../../machines/run/events.js';
import { clip } from '../../machines/text.js';
import { readNumber } from '../tools/parse-json.js';
import { Allowance } from './allowance.js';
import { engineBinary } from './engine-binary.js';
import { guestSource } from './guest.js';
import { callLocale, localTimeSource, zoneOffset } from './locale.js';
import { emptyTurn, readTurn, type Turn } from './turn.js';

export type Result = { output: Json | undefined } | { error: Failure & { stepId?: string } } | { isPretended: true };

export interface SandboxOptions {
  timeZone: string;
  bareNames: string[];
  /** How many times the limit on instructions applies, as a rehearsal's code is slower. */
  slack: number;
  /** Throws if there is no such output. */
  outputOf(stepId: string): { tool: string; output: Json };
  describeTools(query: string): string[];
}

/** QuickJS asks whether to go on after this many jumps and calls. */
const instructionsPerPoll = 10_000;
/** Promise jobs are run in batches, and each counts for about what it costs. */
const [jobsPerBatch, instructionsPerJob] = [16, 30];
let engine: Promise<WebAssembly.Module> | undefined;

const overTime = `The script passed its limit of ${limits.scriptInstructions.toLocaleString('en-US')} instructions, or ${limits.scriptTurnMs / 1000} s, between two results. Look for an endless loop, or a pattern that backtracks`;
const overMemory = `The script passed its limit of ${limits.scriptBytes / 2 ** 20} MB of memory`;
/** While the engine is set up, which runs no script. */
const unlimited: Pick<Allowance, 'isSpent'> = { isSpent: () => false };
const pastLimit = (message: string): Turn => emptyTurn({ kind: 'limit', message });

export class Sandbox {
  /** What `Date.now()` gives. */
  now = 0;
  private vm!: QuickJS;
  private guest!: Record<'start' | 'deliver' | 'rejected' | 'drain', JSValueHandle>;
  private memory!: WebAssembly.Memory;
  /** Of the turn in hand. */
  private allowance = unlimited;
  private slack = 1;

  static async create(options: SandboxOptions): Promise<Sandbox> {
    const sandbox = new Sandbox();
    engine ??= engineBinary().then((bytes) => WebAssembly.compile(bytes));
    sandbox.vm = await QuickJS.create({
      wasm: await engine,
      memoryLimit: limits.scriptBytes,
      intrinsics: Intrinsics.ALL & ~Intrinsics.WEAK_REF & ~Intrinsics.PERFORMANCE,
      timezoneOffset: options.timeZone === 'UTC' ? 0 : (seconds) => zoneOffset(options.timeZone, seconds * 1000),
      interruptHandler: () => sandbox.allowance.isSpent(instructionsPerPoll),
      onUnhandledRejection(promise, reason, isHandled) {
        const { vm, guest } = sandbox;
        if (!sandbox.allowance.isSpent())
          vm.callFunction(guest.rejected, vm.undefined, promise, reason, isHandled ? vm.true : vm.false).dispose();
      },
      wasi(memory) {
        sandbox.memory = memory;
        return {
          clock_time_get(_clock: number, _precision: bigint, result: number) {
            new DataView(memory.buffer).setBigUint64(result, BigInt(Math.round(sandbox.now)) * 1_000_000n, true);
            return 0;
          },
        };
      },
    });
    sandbox.install(options);
    return sandbox;
  }

  /** Starts a script: `code` evaluates to a list of async functions, which run in turn. */
  start(code: string, file: string, seed: number): Turn {
    const { vm } = this;
    return this.turn(() =>
      vm.callFunction(this.guest.start, vm.undefined, vm.evalCode(code, file), vm.newString(file), vm.newNumber(seed)),
    );
  }

  /** Settles the script's request with this number. */
  deliver(op: number, result: Result): Turn {
    const { vm } = this;
    return this.turn(() =>
      vm.callFunction(this.guest.deliver, vm.undefined, vm.newString(JSON.stringify({ op, ...result }))),
    );
  }

  private install({ timeZone, bareNames, slack, ...lookUps }: SandboxOptions): void {
    const { vm } = this;
    this.slack = slack;
    const host = vm.newFunction('host', (question) => {
      try {
        const [name, ...args]: Json[] = JSON.parse(String(question));
        const lookUp = name === 'number' ? readNumber : name === 'outputOf' ? lookUps.outputOf : lookUps.describeTools;
        const value = name === 'locale' ? callLocale(timeZone, args) : lookUp(String(args[0]));
        return vm.newString(JSON.stringify({ value }));
      } catch (error) {
        return vm.newString(JSON.stringify({ error: (error as Error).message }));
      }
    });
    const isPastDeadline = vm.newFunction('isPastDeadline', () => (this.allowance.isSpent() ? vm.true : vm.false));
    const args = [host, isPastDeadline, vm.newString(JSON.stringify(bareNames)), vm.newNumber(limits.scriptLogChars)];
    if (timeZone !== 'UTC') vm.evalCode(localTimeSource, 'planchart');
    const entries = vm.callFunction(vm.evalCode(guestSource, 'planchart'), vm.undefined, ...args);
    const [start, deliver, rejected, drain] = ['start', 'deliver', 'rejected', 'drain'].map((name) =>
      entries.getProp(name),
    );
    this.guest = { start, deliver, rejected, drain } as Sandbox['guest'];
  }

  /** With no memory left, the engine may fail to make the error that says so, or lose the job that would pass it on. */
  private isOutOfMemory(message = ''): boolean {
    const isNearlyFull = this.memory.buffer.byteLength > 0.9 * limits.scriptBytes;
    return /^(InternalError: )?out of memory/.test(message) || (isNearlyFull && /^$|null/.test(message));
  }

  /** Runs the script until it has nothing left to do but wait. */
  private settle(begin: () => unknown): Turn {
    const { vm } = this;
    const text = vm.withScope(() => {
      begin();
      while (!this.allowance.isSpent(jobsPerBatch * instructionsPerJob) && vm.executePendingJobs(jobsPerBatch));
      return this.allowance.isSpent() ? undefined : vm.callFunction(this.guest.drain, vm.undefined).toString();
    });
    return text === undefined ? pastLimit(overTime) : readTurn(text);
  }

  private turn(begin: () => unknown): Turn {
    this.allowance = new Allowance(this.slack * limits.scriptInstructions);
    try {
      const turn = this.settle(begin);
      const { ending = turn.floating } = turn;
      const isFull =
        ending?.kind === 'stuck'
          ? this.isOutOfMemory()
          : ending?.kind === 'threw' && ending.op === undefined && this.isOutOfMemory(ending.message);
      return isFull ? pastLimit(overMemory) : turn;
    } catch (error) {
      const { message } = error as Error;
      if (this.allowance.isSpent()) return pastLimit(overTime);
      return pastLimit(this.isOutOfMemory(message) ? overMemory : `The script could not go on: ${clip(message)}`);
    }
  }
}
