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

/**
 * Keeps a picture of the run at the foot of the terminal, with notes scrolling by above it. It is drawn on a timer, so
 * its cost does not grow with the number of events. Returns a function that stops it, and may leave the plan standing.
 */
export function showLive(current: () => RunState): (leavePlan: boolean) => void {
  let drawn: string[] = [];
  let notes = '';

  function draw(lines: string[], isLast = false): void {
    // A terminal that was made narrower has wrapped what was drawn.
    const { columns } = screen();
    const rows = drawn.reduce((sum, line) => sum + Math.max(1, Math.ceil(stringWidth(line) / columns)), 0);
    // Line by line: a terminal may take an erase from its top row for a clear, and keep each frame in its history.
    const erase = `\r\x1b[2K${'\x1b[A\x1b[2K'.repeat(rows)}`;
    const ended = notes && !notes.endsWith('\n') && isLast ? `${notes}\n` : notes;
    const whole = ended.lastIndexOf('\n') + 1;
    // Wrapping is off for the picture, in case the terminal takes a character to be wider than we do.
    writeErr(`${erase}${ended.slice(0, whole)}\x1b[?7l${lines.map((line) => `${line}\n`).join('')}\x1b[?7h`);
    notes = ended.slice(whole);
    drawn = lines;
  }

  const timer = setInterval(() => draw(current().seq ? frameOf(current(), screen(), Date.now()) : []), redrawMs);
  timer.unref();
  routeNotes((text) => {
    notes += text;
  });
  return (leavePlan) => {
    clearInterval(timer);
    routeNotes(undefined);
    draw(leavePlan ? frameOf(current(), screen(), Date.now(), true) : [], true);
  };
}
