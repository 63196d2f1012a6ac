// All that passes through Temporal. Running workflows replay against it, so it may be added to but never changed.

/** `look` resumes a run only if it was left paused or its wait is overdue, and so asks nobody anything a second time. */
export type Instruction = 'resume' | 'cancel' | 'look';

/** `open`: the run waits, or is running outside Temporal. */
export type RunProgress = 'open' | 'done' | 'aborted' | 'deleted';

/** The run has nothing to do for this long. If it `waits`, a response may come sooner. */
export interface Asleep {
  sleepMs: number;
  waits: boolean;
}

export type Signal = Exclude<Instruction, 'look'>;

export interface Activities {
  /** Executes the run until it ends, waits or sleeps. Recorded histories hold this name. */
  drive(runId: string, instruction: Instruction): Promise<RunProgress | Asleep>;
  requestCancel(runId: string): Promise<void>;
}
