import type { JsonObject } from '../../machines/json.js';
import type { Effect, Risk } from '../../machines/plan/plan.js';
import type { RetryPolicy } from '../../machines/run/backoff.js';

export interface CallContext<Context = unknown> {
  /** What the agent's `context` made for this run. */
  context: Context;
  runId: string;
  stepId: string;
  /** An idempotency key: the same over every attempt and restart of a step, different between steps and runs. */
  key: string;
  /** Aborts on a timeout, a pause or an abort of the run. */
  signal: AbortSignal;
}

export interface ToolContext<Context = unknown> extends CallContext<Context> {
  /** From 1. */
  attempt: number;
  /** Says that the call is getting on, which starts its `timeoutMs` again. */
  progress(): void;
  /** Return this, to have the run wait until the call's result is given as a response. With no `timeoutMs` it waits for ever. */
  suspend<Output = never>(options?: { timeoutMs?: number; message?: string }): Output;
  /** Has the run wait with a `question`, and resolves to the answer if that is given in this process. */
  ask(message: string): Promise<string>;
  /** Keeps this step's output, and sends control to the planner. */
  requestReplan(reason: string): void;
}

/** A call that is only previewed has no key, and in a script no step, yet. */
export type PreviewContext<Context = unknown> = Omit<CallContext<Context>, 'key' | 'stepId'>;

export type Reconciled<Output> = { happened: true; output: Output } | { happened: false } | undefined;

/** A problem with a value. `path` leads to the offending property, also when it is missing or not allowed. */
export interface Issue {
  path: (string | number)[];
  message: string;
}

export type Validated<T> = { value: T; issues?: undefined } | { issues: Issue[] };

/** A zod, Standard Schema or JSON Schema, behind one face. */
export interface Schema<T = unknown> {
  readonly jsonSchema: JsonObject;
  /** Never throws or rejects, and never changes `value`. Returns a promise only for an asynchronous or zod 3 schema. */
  validate(value: unknown): Validated<T> | Promise<Validated<T>>;
}

/** What `defineTool` returns, with every default filled in. */
export interface Tool<Input = unknown, Output = unknown, Context = unknown> {
  /** Never set. It has the compiler check that the agent's `context` gives what the tool needs. */
  readonly needs?: (context: Context) => void;
  readonly retry?: Partial<RetryPolicy>;
  readonly description: string;
  readonly input: Schema<Input>;
  readonly output?: Schema<Output>;
  readonly effect: Effect;
  readonly risk: Risk | { of(input: Input): Risk }['of'];
  readonly concurrent: boolean;
  readonly timeoutMs: number;
  readonly atomic?: boolean;
  readonly settleMs?: number;
  /** Set by `mcpTools`: what the tool's server says of all its tools, for the planner. */
  readonly server?: { name: string; instructions: string };
  execute(input: Input, context: ToolContext<Context>): unknown;
  preview?(input: Input, context: PreviewContext<Context>): string | Promise<string>;
  check?(output: Output, input: Input): true | string | Promise<true | string>;
  reconcile?(input: Input, context: CallContext<Context>): Reconciled<Output> | Promise<Reconciled<Output>>;
  undo?(output: Output, context: CallContext<Context> & { input: Input }): unknown;
}

/** The most that a call of this tool can risk. */
export const highestRisk = ({ risk }: Pick<Tool, 'risk'>): Risk => (typeof risk === 'function' ? 'high' : risk);
