// Picks the answer out of a planner's reply while it is being written. It errs on the side of silence: what it holds
// back is sent when the whole reply has been read.

const opening = /<answer>/gi;
const tags = ['plan', 'answer', 'question', 'impossible'].flatMap((kind) => [`<${kind}>`, `</${kind}>`]);
const anyTag = new RegExp(tags.join('|'), 'i');
/** After one of these, an `<answer>` may stand in a script or in another decision. */
const otherDecision = /(?<!`)<(plan|question|impossible)>|```/i;
const lookBackChars = '<answer>\r'.length;

/** Where the answer's text starts, if the reply so far shows that. */
function startOfAnswer(reply: string): number | undefined {
  const thinking = /^\s*<think(ing)?>[\s\S]*?(<\/think(ing)?>|$)/.exec(reply)?.[0] ?? '';
  const rest = reply.slice(thinking.length);
  for (const { 0: tag, index } of rest.matchAll(opening)) {
    const [before, after] = [rest.slice(0, index), rest.slice(index + tag.length)];
    if (otherDecision.test(before)) return undefined;
    const startsLine = !before.slice(before.lastIndexOf('\n') + 1).trim();
    // Amid prose, as in "I will use <answer> here", the tag is only spoken of.
    if (startsLine || /^(\r?\n|[\p{L}\p{N}*#[{])/u.test(after)) return reply.length - after.length;
  }
  return undefined;
}

/** The length of the part of `text` that stays in the answer, whatever follows. */
function certainLength(text: string): number {
  const bracket = text.lastIndexOf('<');
  const mayBeTag = bracket >= 0 && tags.some((tag) => tag.startsWith(text.slice(bracket).toLowerCase()));
  return (mayBeTag ? text.slice(0, bracket) : text.replace(/[\ud800-\udbff]$/, '')).trimEnd().length;
}

/** Returns a function that takes the reply piece by piece, and gives `onText` what stands inside `<answer>`. */
export function answerReader(onText: (text: string) => void): (piece: string) => void {
  let phase: 'before' | 'opened' | 'inside' | 'over' = 'before';
  let held = '';
  let tail = '';
  return (piece) => {
    if (phase === 'over') return;
    held += piece;
    if (phase === 'before') {
      // Long reasoning is not searched again for each piece.
      const recent = tail + piece;
      tail = recent.slice(-lookBackChars);
      const start = recent.search(opening) < 0 ? undefined : startOfAnswer(held);
      if (start === undefined) return;
      held = held.slice(start);
      phase = 'opened';
    }
    if (phase === 'opened') held = held.trimStart();
    const end = held.search(anyTag);
    const text = end < 0 ? held.slice(0, certainLength(held)) : held.slice(0, end).trimEnd();
    held = held.slice(text.length);
    if (end >= 0) phase = 'over';
    else if (text) phase = 'inside';
    if (text) onText(text);
  };
}
