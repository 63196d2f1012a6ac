// What a planner is told before its goal: the conversation that the run is part of.
import type { ThreadTurn } from '../../machines/run/thread.js';
import { data, omitted } from './preview.js';
import type { ToolSpec } from './roles.js';

/** The least room in which a turn is worth showing. */
const leastChars = 200;

function turnText({ number, goal, status, answer, reason, steps, moreSteps }: ThreadTurn, maxChars: number): string {
  const title = `Turn ${number}${status === 'done' ? '' : ` (${status})`} `;
  const calls = steps.map(({ id, tool, status, input }) => ({
    id,
    tool,
    input,
    ...(status !== 'succeeded' && { status }),
  }));
  const fields = {
    user: goal,
    calls: calls.length > 0 ? [...calls, ...(moreSteps ? [omitted(moreSteps, 'calls')] : [])] : undefined,
    you: answer,
    stopped: reason?.message,
  };
  return `${title}${data(fields, maxChars - title.length - 1)}\n`;
}

function rule(turns: ThreadTurn[], tools: ToolSpec[]): string {
  const used = new Set(turns.flatMap(({ steps }) => steps.map(({ tool }) => tool)));
  if (used.size === 0) return '';
  const canUndo = tools.some(({ name, undoable }) => undoable && used.has(name));
  const undo = canUndo ? ', and takes the call back with await undo("id")' : '';
  return `Those calls were really made. A plan gets one's output with outputOf("id")${undo}. Spell the id out.\n`;
}

/** The latest turns that fit in `maxChars`. The newest may take half of that, and each older one half of the rest. */
export function threadText(turns: ThreadTurn[], tools: ToolSpec[], maxChars: number): string {
  if (turns.length === 0) return '';
  const title = 'Earlier in this conversation. Only the goal below is asked of you now.\n';
  const ending = `${rule(turns, tools)}\n`;
  const texts: string[] = [];
  let room = maxChars - title.length - ending.length - omitted(Number.MAX_SAFE_INTEGER, 'turns').length;
  for (const turn of turns.toReversed()) {
    const text = turnText(turn, Math.max(Math.floor(room / 2), leastChars));
    if (text.length > room) break;
    texts.unshift(text);
    room -= text.length;
  }
  const left = (turns.at(-1) as ThreadTurn).number - texts.length;
  return `${title}${left > 0 ? `${omitted(left, 'turns')}\n` : ''}${texts.join('')}${ending}`;
}
