import type { JsonObject } from '../../machines/json.js';
import type { Effect, Risk } from '../../machines/plan/plan.js';

export interface CallContext {
  /** An idempotency key: the same over every attempt and restart of a step, different between steps and runs. */
  key: string;
  /** Aborts on a timeout, a pause or an abort of the run. */
  signal: AbortSignal;
}

export interface ToolContext extends CallContext {
  /** From 1. */
  attempt: number;
  /** Says that the call is getting on, which starts its `timeoutMs` again. */
  progress(): void;
  /** Keeps this step's output, and sends control to the planner. */
  requestReplan(reason: string): void;
}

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
export interface Tool<Input = unknown, Output = unknown> {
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
  execute(input: Input, context: ToolContext): unknown;
  preview?(input: Input): string | Promise<string>;
  check?(output: Output, input: Input): true | string | Promise<true | string>;
  reconcile?(input: Input, context: CallContext): Reconciled<Output> | Promise<Reconciled<Output>>;
  undo?(output: Output, context: CallContext & { input: Input }): unknown;
}

/** The most that a call of this tool can risk. */
export const highestRisk = ({ risk }: Pick<Tool, 'risk'>): Risk => (typeof risk === 'function' ? 'high' : risk);
