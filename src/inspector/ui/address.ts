// Where a person is, kept in the address, so that Back, a reload and a link all lead to the same place.
import { useMemo, useSyncExternalStore } from 'react';

type Changes = Record<string, string | number | string[] | undefined>;

/** Browsers refuse a page that rewrites its address at every move of a slider. */
const rewriteMs = 150;

const listeners = new Set<() => void>();
/** The address, while the browser's is behind. */
let unwritten: string | undefined;
let timer: ReturnType<typeof setTimeout> | undefined;

const currentHash = () => unwritten ?? location.hash;

function write(): void {
  if (unwritten !== undefined) history.replaceState(null, '', unwritten);
  unwritten = undefined;
}

function writeAndRest(): void {
  timer = unwritten === undefined ? undefined : setTimeout(writeAndRest, rewriteMs);
  write();
}

function subscribe(listener: () => void): () => void {
  const onNavigate = () => {
    unwritten = undefined;
    listener();
  };
  listeners.add(listener);
  addEventListener('hashchange', onNavigate);
  return () => {
    listeners.delete(listener);
    removeEventListener('hashchange', onNavigate);
  };
}

function hashWith(changes: Changes): string {
  const params = new URLSearchParams(currentHash().slice(1));
  for (const [name, values] of Object.entries(changes)) {
    params.delete(name);
    for (const value of [values || []].flat()) params.append(name, `${value}`);
  }
  return `#${params}`;
}

/** Changes the place, and leaves the old one for Back. */
export function go(changes: Changes): void {
  const hash = hashWith(changes);
  write();
  if (hash !== (location.hash || '#')) history.pushState(null, '', hash);
  for (const listener of listeners) listener();
}

/** Changes the place without adding to the history: for typing and scrubbing. */
export function adjust(changes: Changes): void {
  unwritten = hashWith(changes);
  if (timer === undefined) writeAndRest();
  for (const listener of listeners) listener();
}

export function useAddress(): URLSearchParams {
  const hash = useSyncExternalStore(subscribe, currentHash);
  return useMemo(() => new URLSearchParams(hash.slice(1)), [hash]);
}

/** The link to a run. */
export const hashOf = (runId: string): string => `#${new URLSearchParams({ run: runId })}`;
