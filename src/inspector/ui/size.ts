import { useLayoutEffect, useRef, useState } from 'react';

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
