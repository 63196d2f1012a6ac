import { diffWordsWithSpace } from 'diff';
import { useMemo } from 'react';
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
