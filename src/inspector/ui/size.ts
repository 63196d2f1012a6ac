import { useLayoutEffect, useRef, useState } from 'react';

/** Scrolls a box as little as shows something in it. `scrollIntoView` would move the page too, where panes are stacked. */
export function reveal(box: Element | null, inner: Element | null | undefined): void {
  if (!box || !inner) return;
  const [frame, { top, bottom, left, right }] = [box.getBoundingClientRect(), inner.getBoundingClientRect()];
  const margin = 12;
  const nearest = (start: number, end: number) => Math.min(start - margin, Math.max(0, end + margin));
  box.scrollBy(nearest(left - frame.left, right - frame.right), nearest(top - frame.top, bottom - frame.bottom));
}

/** A ref for an element, and the size of its content in pixels. */
export function useSize() {
  const box = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect));
    observer.observe(box.current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  return [box, size] as const;
}
