// Asks the person at the terminal to answer a request.
import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import type { Json } from '../../machines/json.js';
import type { RunRequest, RunResponse } from '../../machines/run/events.js';
import { note, writeErr } from './output.js';

export const isInteractive = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true;

/** One line, trimmed; nothing after Ctrl-C or Ctrl-D. */
export function readLine(question: string, signal: AbortSignal): Promise<string | undefined> {
  if (signal.aborted || process.stdin.readableEnded) return Promise.resolve(undefined);
  const output = new Writable({ write: (chunk, _encoding, done) => done(void writeErr(chunk)) });
  Object.assign(output, { columns: process.stderr.columns });
  const reader = createInterface({ input: process.stdin, output, terminal: true, signal });
  return new Promise((resolve) => {
    let line: string | undefined;
    // The terminal is raw, so Ctrl-C arrives as a key.
    reader.on('SIGINT', () => process.emit('SIGINT'));
    reader.on('close', () => {
      if (line === undefined) writeErr('\n');
      resolve(line);
    });
    reader.question(question, (typed) => {
      line = typed.trim();
      reader.close();
    });
  });
}

/** Asks until the reply is one of the words, or its first letter. Enter alone picks nothing. */
async function choose<Word extends string>(lead: string, words: Word[], signal: AbortSignal) {
  const offered = words.map((word) => `[${word[0]}]${word.slice(1)}`).join(', ');
  for (;;) {
    const typed = (await readLine(`${lead} ${offered}: `, signal))?.toLowerCase();
    if (typed === undefined) return undefined;
    const chosen = words.find((word) => typed === word || typed === word[0]);
    if (chosen) return chosen;
  }
}

async function approval(signal: AbortSignal, canPlan: boolean): Promise<RunResponse | undefined> {
  const choice = await choose('Approve?', ['yes', 'no', ...(canPlan ? ['feedback'] : []), 'later'], signal);
  if (choice === 'yes') return { type: 'approve' };
  if (choice === 'no') return { type: 'reject' };
  if (choice !== 'feedback') return undefined;
  const feedback = await readLine('What should change? ', signal);
  if (feedback === undefined) return undefined;
  return feedback ? { type: 'reject', feedback } : approval(signal, canPlan);
}

/** What a person says that a call returned; nothing if that is not JSON. */
export function parseOutput(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const notJson = 'The output must be JSON, such as {"id":"B12"}. Put plain text in double quotes.';

async function doubt(signal: AbortSignal): Promise<RunResponse | undefined> {
  const choice = await choose('Did it happen?', ['yes', 'no', 'later'], signal);
  if (choice !== 'yes') return choice === 'no' ? { type: 'not-happened' } : undefined;
  for (;;) {
    const typed = await readLine('Its output, as JSON (Enter for none): ', signal);
    if (!typed) return typed === undefined ? undefined : { type: 'happened' };
    const output = parseOutput(typed);
    if (output !== undefined) return { type: 'happened', output };
    note(notJson);
  }
}

/** The person's response; nothing if they leave the request for later. */
export async function ask(
  { kind }: RunRequest,
  signal: AbortSignal,
  canPlan: boolean,
): Promise<RunResponse | undefined> {
  if (kind === 'approval') return approval(signal, canPlan);
  if (kind === 'doubt') return doubt(signal);
  const text = await readLine('Your answer (Enter to answer later): ', signal);
  return text ? { type: 'answer', text } : undefined;
}
