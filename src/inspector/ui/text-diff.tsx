import { diffArrays, diffWordsWithSpace } from 'diff';
import { useMemo } from 'react';
import { useHighlighted } from './code.js';
import { visible } from './text.js';

/** What is kept of a long unchanged stretch, at each of its ends. */
const contextChars = 60;

const shortened = (text: string): string =>
  text.length > contextChars * 3 ? `${text.slice(0, contextChars)} … ${text.slice(-contextChars)}` : text;

/** A text before and after, with the words that differ marked. However long it is, no difference is cut. */
export function WordDiff({ before, after }: { before: string; after: string }) {
  const parts = useMemo(() => diffWordsWithSpace(before, after, { maxEditLength: 400 }), [before, after]);
  const side = (whole: string, other: 'added' | 'removed') =>
    parts?.map((part, index) => {
      if (part[other]) return null;
      return part.added || part.removed ? (
        <mark key={index}>{visible(part.value)}</mark>
      ) : (
        visible(shortened(part.value))
      );
    }) ?? visible(whole);
  return (
    <>
      <del>{side(before, 'added')}</del>
      <ins>{side(after, 'removed')}</ins>
    </>
  );
}

/** Two scripts, line by line. */
export function ScriptDiff({ before, after }: { before: string; after: string }) {
  const [old, now] = [useHighlighted(before), useHighlighted(after)];
  const parts = useMemo(() => diffArrays(before.split('\n'), after.split('\n')), [before, after]);
  const passed = { old: 0, now: 0 };
  const lines = parts.flatMap(({ added, removed, value }) =>
    value.map(() => {
      const code = removed ? old[passed.old] : now[passed.now];
      if (!added) passed.old++;
      if (!removed) passed.now++;
      const change = added ? 'added' : removed ? 'removed' : undefined;
      return (
        <li key={`${passed.old} ${passed.now}`} data-change={change} data-tone={change}>
          <small>{added ? '+' : removed ? '−' : passed.now}</small>
          {code}
        </li>
      );
    }),
  );
  return <ol className="script">{lines}</ol>;
}
