import { createLogUpdate } from 'log-update';
import stringWidth from 'string-width';
import type { RunState } from '../../machines/run/state.js';
import { frameOf, type Screen } from './frame.js';
import { routeNotes, writeErr } from './output.js';

const redrawMs = 80;

const screen = (): Screen => ({
  columns: process.stderr.columns || 80,
  rows: process.stderr.rows || 24,
  hasColors: process.stderr.hasColors(),
});

/** Standard error itself is diverted into notes, so the picture is drawn through this. */
const terminal = {
  get columns() {
    return screen().columns;
  },
  get rows() {
    return screen().rows;
  },
  // Wrapping is off for the picture, in case the terminal takes a character to be wider than we do.
  write: (text: string) => writeErr(`\x1b[?7l${text}\x1b[?7h`),
} as unknown as NodeJS.WritableStream;

/**
 * Keeps a picture of the run at the foot of the terminal, with notes scrolling by above it. It is drawn on a timer, so
 * its cost does not grow with the number of events. Returns a function that stops it, and may leave the plan standing.
 */
export function showLive(current: () => RunState, draft: () => string): (leavePlan: boolean) => void {
  const picture = createLogUpdate(terminal, { showCursor: true });
  let drawn: string[] = [];
  let notes = '';

  function draw(lines: string[]): void {
    const wholeLines = notes.slice(0, notes.lastIndexOf('\n') + 1);
    notes = notes.slice(wholeLines.length);
    // log-update does not count the rows that a terminal adds by wrapping the picture when it is made narrower.
    const { columns } = screen();
    const wrapped = drawn.reduce((sum, line) => sum + Math.max(0, Math.ceil(stringWidth(line) / columns) - 1), 0);
    if (wholeLines || wrapped || lines.length !== drawn.length) {
      picture.clear();
      // Its `persist` would cut the notes to the height of the screen.
      writeErr('\x1b[A\x1b[2K'.repeat(wrapped) + wholeLines);
    }
    if (lines.length > 0) picture(lines.join('\n'));
    drawn = lines;
  }

  const timer = setInterval(
    () => draw(current().seq ? frameOf(current(), screen(), Date.now(), false, draft()) : []),
    redrawMs,
  );
  timer.unref();
  routeNotes((text) => {
    notes += text;
  });
  return (leavePlan) => {
    clearInterval(timer);
    routeNotes(undefined);
    if (notes && !notes.endsWith('\n')) notes += '\n';
    draw(leavePlan ? frameOf(current(), screen(), Date.now(), true) : []);
  };
}
