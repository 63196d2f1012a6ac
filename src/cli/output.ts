// The only way to the terminal. Standard output carries a command's result; all else goes to standard error.
import { StringDecoder } from 'node:string_decoder';
import { stripVTControlCharacters } from 'node:util';
import { PlanchartError } from '../../machines/errors.js';

const writeOut = process.stdout.write.bind(process.stdout);
/** Writes to standard error as it is: only for text that has been made safe. */
export const writeErr = process.stderr.write.bind(process.stderr);

// `print` hears of a failed write through its callback, and a run outlives whoever was reading its progress.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

/** Text with its lines and tabs, and nothing else that a terminal would obey. */
export const safeText = (text: string): string =>
  text.replace(/\r\n|[\u2028\u2029]/g, '\n').replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, '\ufffd');

export const safeLine = (text: string): string => safeText(text).replace(/[\n\t]+/g, ' ');

/** JSON that parses to the same value, with every control and invisible character escaped. */
export const safeJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, null, indent).replace(/[\u007f-\u009f\u2028\u2029\p{Cf}]/gu, (found) =>
    found.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );

/** Hides the password of any URL in a message that may quote the command line. */
export const withoutPasswords = (text: string): string =>
  text.replace(/(:\/\/[^\s:/@]*:)\S*@/g, '$1***@').replace(/(password=)[^\s&']*/gi, '$1***');

/** One word of a command that a person can paste into a shell. */
export const shellWord = (word: string): string =>
  /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : `'${safeLine(word).replaceAll("'", "'\\''")}'`;

/** Prints lines of the result. Resolves once they are written, to false if the reader has gone. */
export function print(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    writeOut(`${safeText(text)}\n`, (error?: NodeJS.ErrnoException | null) => {
      if (!error || error.code === 'EPIPE' || error.code === 'ERR_STREAM_DESTROYED') resolve(!error);
      else reject(new PlanchartError('invalid-options', `Cannot write to standard output: ${error.message}.`));
    });
  });
}

let takeNotes: ((text: string) => void) | undefined;

/** Lets the live view place notes above itself; `undefined` gives them back to standard error. */
export function routeNotes(taker: typeof takeNotes): void {
  takeNotes = taker;
}

const say = (text: string) => (takeNotes ?? writeErr)(safeText(text));

/** Tells the person something, on standard error. */
export const note = (text: string): void => void say(`${text}\n`);

/** Turns what a config file and its tools print into notes, so that it spoils neither the result nor the live view. */
export function divertOutput(): void {
  for (const stream of [process.stdout, process.stderr]) {
    const decoder = new StringDecoder();
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
      say(stripVTControlCharacters(decoder.write(Buffer.from(chunk))));
      const done = rest.at(-1);
      if (typeof done === 'function') process.nextTick(done);
      return true;
    };
  }
}

/** Resolves when all that was written has left this process. */
export const flush = () => Promise.all([writeOut, writeErr].map((write) => new Promise((done) => write('', done))));
