import { type KeyboardEvent, type ReactNode, useLayoutEffect, useState } from 'react';
import { Scroller } from './parts.js';
import { useSize } from './size.js';

interface Props<Item> {
  label: string;
  items: readonly Item[];
  /** Of every row, in pixels. */
  height: number;
  /** The index of the row to keep in view. */
  current: number;
  /** Called for the row above or below the current one, when an arrow key asks for it. */
  onPick(item: Item): void;
  /** Whether the arrow keys pass over a row. */
  skips?(item: Item): boolean;
  onEnter?(item: Item): void;
  children: (item: Item, index: number) => ReactNode;
}

/** A list that draws only the rows in view, however many there are. It is one stop for Tab, so its rows must be none. */
export function Rows<Item>({ label, items, height, current, onPick, skips, onEnter, children }: Props<Item>) {
  const [box, { height: room }] = useSize();
  const [first, setFirst] = useState(0);

  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    if (current < 0 || !room) return;
    const margin = Math.min(height, (room - height) / 2);
    const top = Math.min(
      Math.max(element.scrollTop, (current + 1) * height + margin - room),
      current * height - margin,
    );
    element.scrollTop = top;
    setFirst(Math.floor(element.scrollTop / height));
  }, [box, current, height, room]);

  function onKeyDown(event: KeyboardEvent): void {
    const now = items[current];
    if (event.key === 'Enter' && event.target === box.current && now) onEnter?.(now);
    if (event.key !== 'ArrowUp' && event.key !== 'ArrowDown') return;
    event.preventDefault();
    const way = event.key === 'ArrowUp' ? -1 : 1;
    const item = [items[current + way], items[current + 2 * way]].find((next) => next && !skips?.(next));
    if (item) onPick(item);
  }

  const start = Math.max(0, Math.min(first, items.length) - 3);
  const shown = items.slice(start, first + Math.ceil(room / height) + 3);
  return (
    <Scroller
      className="rows"
      ref={box}
      role="toolbar"
      aria-orientation="vertical"
      aria-label={label}
      onKeyDown={onKeyDown}
      onScroll={(event) => setFirst(Math.floor(event.currentTarget.scrollTop / height))}
    >
      <div style={{ height: items.length * height, paddingTop: start * height, gridAutoRows: height }}>
        {shown.map((item, offset) => children(item, start + offset))}
      </div>
    </Scroller>
  );
}
