import { type ReactNode, useMemo } from 'react';
import { parse } from 'sugar-high/core';
import { tokenize } from 'sugar-high/lang/javascript';
import { visible } from './text.js';

export const linesOf = (source: string) =>
  parse(visible(source), { tokenize: (code) => tokenize(code, { jsx: false }) }).lines;

/** A script's lines, highlighted. */
export const useHighlighted = (source: string): ReactNode[] =>
  useMemo(
    () =>
      linesOf(source).map(({ index, tokens }) => (
        <code key={index}>
          {Array.from(tokens.entries(), ([at, { type, value }]) => (
            <span key={at} data-token={type}>
              {value}
            </span>
          ))}
        </code>
      )),
    [source],
  );

/** A script with numbered lines, to read. */
export const Code = ({ source }: { source: string }) => (
  <ol className="script">
    {Array.from(useHighlighted(source).entries(), ([index, code]) => (
      <li key={index}>
        <small>{index + 1}</small>
        {code}
      </li>
    ))}
  </ol>
);
