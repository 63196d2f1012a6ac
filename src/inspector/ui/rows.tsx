import { type ReactNode, useLayoutEffect, useState } from 'react';
import { useSize } from './size.js';

interface Props<Item> {
  items: readonly Item[];
  /** Of every row, in pixels. */
  height: number;
  /** The index of the row to keep in view. */
  current: number;
  children: (item: Item, index: number) => ReactNode;
}

/** A list that draws only the rows in view, however many there are. */
export function Rows<Item>({ items, height, current, children }: Props<Item>) {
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

  const start = Math.max(0, Math.min(first, items.length) - 3);
  const shown = items.slice(start, first + Math.ceil(room / height) + 3);
  return (
    <div className="rows" ref={box} onScroll={(event) => setFirst(Math.floor(event.currentTarget.scrollTop / height))}>
      <div style={{ height: items.length * height, paddingTop: start * height, gridAutoRows: height }}>
        {shown.map((item, offset) => children(item, start + offset))}
      </div>
    </div>
  );
}
