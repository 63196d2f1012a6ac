// How the process ends: signals, what must be closed first, and the exit code.
import { PlanchartError } from '../../machines/errors.js';
import { flush, note } from './output.js';

export const exitCodes = { done: 0, aborted: 1, misuse: 2, waiting: 3, paused: 3, running: 3, interrupted: 130 };

/** Taken now, as a run's own folder is entered later. */
export const startedIn = process.cwd();

/** A command that cannot be carried out as it was given. */
export const misuse = (message: string) => new PlanchartError('invalid-options', message);

/** npm passes on a Ctrl-C that the terminal has delivered already. */
const echoMs = 50;

const closers: (() => unknown)[] = [];

/** Has something closed before the process exits, however the command ends. The last given is closed first. */
export function closeAtExit<T extends { close(): unknown }>(opened: T): T {
  closers.push(() => opened.close());
  return opened;
}

/** Exits without waiting for timers or sockets that a config file or an abandoned call has left open. */
export async function exit(code: number): Promise<never> {
  for (let close = closers.pop(); close; close = closers.pop()) {
    try {
      await close();
    } catch (error) {
      note(`planchart: ${(error as Error).message}`);
    }
  }
  await flush();
  process.exit(code);
}

/** Hears Ctrl-C, SIGTERM and a hang-up. The first aborts `signal`, with a notice, and a second exits at once. */
export class Interruptions {
  /** Whether something other than Ctrl-C has come, after which nothing new should start. */
  isFinal = false;
  private controller = new AbortController();
  private notice: string | undefined;
  private firstAt: number | undefined;

  constructor(notice: string) {
    this.notice = notice;
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => this.interrupt(name));
    // Node would exit with the code of an aborted run, and print the tool's text as it is.
    process.on('uncaughtException', (error) => {
      note(`${this.notice ?? notice} Nothing caught this error: ${error?.stack ?? error}`);
      this.isFinal = true;
      this.controller.abort();
    });
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** Forgets a Ctrl-C that has been dealt with, and gives a signal for the next. */
  renew(notice?: string): AbortSignal {
    if (this.isFinal) return this.signal;
    this.controller = new AbortController();
    this.firstAt = undefined;
    this.notice = notice;
    return this.signal;
  }

  private interrupt(name: string): void {
    if (name !== 'SIGINT') this.isFinal = true;
    if (this.firstAt !== undefined && performance.now() - this.firstAt > echoMs) process.exit(exitCodes.interrupted);
    if (this.firstAt !== undefined) return;
    this.firstAt = performance.now();
    if (this.notice) note(`${this.notice} Press Ctrl-C again to exit at once.`);
    this.controller.abort();
  }
}

/** The signal of a command that stops at its first interruption. */
export const interruption = (notice = 'Pausing.'): AbortSignal => new Interruptions(notice).signal;

/** Waits for start-up work, unless the person gives up on it. A server that is half started ends with this process. */
export async function unlessInterrupted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  const giveUp = () => exit(exitCodes.interrupted);
  signal.addEventListener('abort', giveUp);
  await work.finally(() => signal.removeEventListener('abort', giveUp));
  return signal.aborted ? new Promise(() => {}) : work;
}
