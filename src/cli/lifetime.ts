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

/** A signal that the first Ctrl-C, SIGTERM or hang-up aborts, with this notice. The second exits at once. */
export function interruption(notice = 'Pausing.'): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  function interrupt(): void {
    if (firstAt !== undefined && performance.now() - firstAt > echoMs) process.exit(exitCodes.interrupted);
    if (firstAt !== undefined) return;
    firstAt = performance.now();
    note(`${notice} Press Ctrl-C again to exit at once.`);
    controller.abort();
  }
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, interrupt);
  // Node would exit with the code of an aborted run, and print the tool's text as it is.
  process.on('uncaughtException', (error) => {
    note(`${notice} Nothing caught this error: ${error?.stack ?? error}`);
    controller.abort();
  });
  return controller.signal;
}

/** Waits for start-up work, unless the person gives up on it. A server that is half started ends with this process. */
export async function unlessInterrupted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  const giveUp = () => exit(exitCodes.interrupted);
  signal.addEventListener('abort', giveUp);
  await work.finally(() => signal.removeEventListener('abort', giveUp));
  return signal.aborted ? new Promise(() => {}) : work;
}
