import type { Clock } from './clock.js';

/** How long a call that may have changed something is given, once signalled, to say how it ended. */
export const graceMs = 1000;

/** Why a task ended before its work did. */
export class Interruption extends Error {
  override readonly name: 'TimeoutError' | 'AbortError';

  constructor(name: Interruption['name'], message: string) {
    super(message);
    this.name = name;
  }
}

/** What a call in progress asks of a person. */
export class Question {
  readonly message: string;
  readonly answer: (text: string) => void;

  constructor(message: string, answer: Question['answer']) {
    this.message = message;
    this.answer = answer;
  }
}

/** A piece of user code in progress, with its signal and its deadline. Neither depends on that code's good will. */
export class Task {
  /** Set once the run has asked it to stop. */
  stopped: Interruption | undefined;
  /** Oldest first. While there is one, `watch` rejects with it, and the work may be watched again. */
  readonly questions: Question[] = [];
  private controller: AbortController | undefined;
  private giveUp: ((reason: Interruption | Question) => void) | undefined;
  private grace: unknown;
  private restart: (() => void) | undefined;
  private readonly clock: Clock;
  private readonly patient: boolean;

  /** A `patient` task is waited for a little after it is stopped, as its outcome matters. */
  constructor(clock: Clock, patient: boolean) {
    this.clock = clock;
    this.patient = patient;
  }

  /** Made on first use, as most calls never look at it and it costs a tenth of a step. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  stop(reason: Interruption): void {
    if (this.stopped) return;
    this.stopped = reason;
    this.abort(reason);
    this.rejectSoon(reason);
  }

  readonly ask = (message: string): Promise<string> =>
    new Promise((resolve, reject) => {
      const { signal } = this;
      signal.throwIfAborted();
      signal.addEventListener('abort', () => reject(signal.reason));
      this.questions.push(new Question(String(message), resolve));
      this.giveUp?.(this.questions[0] as Question);
    });

  /** The work has shown that it is alive, so its time starts again. */
  readonly progress = (): void => this.restart?.();

  /** Settles as the work does, or rejects with a `Interruption`. `firstMs` is the limit until its first progress. */
  async watch<T>(
    work: Promise<T>,
    milliseconds: number,
    what: string,
    { firstMs = milliseconds, advice = '' } = {},
  ): Promise<T> {
    let isOver = false;
    const end = () => {
      isOver = true;
    };
    work.then(end, end);
    await undefined;
    // Work that is over already needs no timer.
    if (isOver) return work;

    const { clock } = this;
    let timer: unknown;
    try {
      return await new Promise<T>((resolve, reject) => {
        const timeOut = (limitMs: number) => {
          const reason = new Interruption('TimeoutError', `${what} timed out after ${limitMs} ms.${advice}`);
          reject(reason);
          this.abort(reason);
        };
        const start = (limitMs: number) => {
          if (timer !== undefined) clock.clearTimeout(timer);
          timer = clock.setTimeout(() => timeOut(limitMs), limitMs);
        };
        this.restart = start.bind(undefined, milliseconds);
        start(firstMs);
        this.giveUp = reject;
        work.then(resolve, reject);
        if (this.stopped) this.rejectSoon(this.stopped);
        else if (this.questions[0]) reject(this.questions[0]);
      });
    } finally {
      this.giveUp = this.restart = undefined;
      for (const set of [timer, this.grace]) if (set !== undefined) clock.clearTimeout(set);
    }
  }

  private abort(reason: Interruption): void {
    this.controller ??= new AbortController();
    this.controller.abort(reason);
  }

  private rejectSoon(reason: Interruption): void {
    const { giveUp } = this;
    if (giveUp && this.patient) this.grace = this.clock.setTimeout(() => giveUp(reason), graceMs);
    else giveUp?.(reason);
  }
}

/**
 * The start of a context for user code, with the task's `signal` as a field of its own, so that it can be spread.
 * All share one getter: V8 keeps a getter in an object literal, and with it the whole run, until a full collection.
 */
export class WithSignal {
  declare readonly signal: AbortSignal;
  readonly #task: Task;
  static readonly #signal = {
    enumerable: true,
    configurable: true,
    get(this: WithSignal) {
      return this.#task.signal;
    },
  };

  constructor(task: Task) {
    this.#task = task;
    Object.defineProperty(this, 'signal', WithSignal.#signal);
  }
}

/** What a session has in progress. */
export class TaskGroup {
  readonly running = new Set<Pick<Task, 'stop'>>();
  /** They have been told to stop, and whatever would follow them must not start. */
  isStopping = false;
  private readonly awaited = new Set<Promise<unknown>>();

  /** `done` must not reject. */
  await(done: Promise<unknown>): void {
    this.awaited.add(done);
    done.then(() => this.awaited.delete(done));
  }

  settled(): Promise<unknown> {
    return Promise.all(this.awaited);
  }

  stop(message: string): void {
    this.isStopping = true;
    for (const task of [...this.running]) task.stop(new Interruption('AbortError', message));
  }
}

/** Runs user code so that a throw and a plain value both come back as a promise. */
export function attempt<T>(work: () => T | PromiseLike<T>): Promise<T> {
  try {
    return Promise.resolve(work());
  } catch (error) {
    return Promise.reject(error);
  }
}
