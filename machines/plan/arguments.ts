import { equal, getOwn, isObject, type Json, mapValues } from '../json.js';
import { clip, sentence } from '../text.js';
import type { Risk, Value } from './plan.js';
import { type Path, pointerOf } from './pointer.js';
import {
  hasMarkers,
  literal,
  markersOf,
  type Outputs,
  replaceMarkers,
  resolveMarker,
  sourcesOf,
  Unresolved,
} from './values.js';

export interface Issue {
  path: Path;
  message: string;
}

/** A tool's verdict on its arguments, with the validated value as JSON. `risk`: for a tool whose risk depends on them. */
export type Validation = { value: Json; risk?: Risk; issues?: undefined } | { issues: Issue[] };

/** Arguments as far as they can be known: `null` stands at each of the `open` paths. */
interface KnownArguments {
  value: Json;
  open: Path[];
  problems: string[];
}

export function resolveKnown(args: Value, outputs: Outputs): KnownArguments {
  const open: Path[] = [];
  const problems: string[] = [];
  if (!hasMarkers(args)) return { value: args, open, problems };
  const value = replaceMarkers(args, (marker) => {
    const isKnown = marker.kind !== '$derive' && sourcesOf(marker).every((id) => outputs(id) !== undefined);
    try {
      if (isKnown) return resolveMarker(marker, outputs);
    } catch (error) {
      if (!(error instanceof Unresolved)) throw error;
      problems.push(error.message);
    }
    open.push(marker.path);
    return null;
  });
  return { value, open, problems };
}

/** Arguments as a person is shown them before all are known. One that is pending as a whole is left out. */
export function knownPart(args: Value, outputs: Outputs): { input: Json; pending: string[] } {
  const { value, open } = resolveKnown(args, outputs);
  const isKnown = ([key]: [string, Json]) => !open.some((path) => path.length === 1 && path[0] === key);
  const input = Object.fromEntries(Object.entries(isObject(value) ? value : {}).filter(isKnown));
  return { input, pending: open.map(pointerOf) };
}

/** The issues that stand whatever the open paths come to hold: those neither at, under nor above one of them. */
export function certainIssues(issues: readonly Issue[], open: readonly Path[]): Issue[] {
  const prefixes = (path: Path) => Array.from({ length: path.length + 1 }, (_, end) => path.slice(0, end).join('\0'));
  const exact = new Set(open.map((path) => path.join('\0')));
  const above = new Set(open.flatMap(prefixes));
  return issues.filter(({ path }) => !above.has(path.join('\0')) && !prefixes(path).some((key) => exact.has(key)));
}

export function describeIssues(issues: readonly Issue[]): string {
  const shown = issues.slice(0, 10).map(({ path, message }) => [clip(path.join('/')), clip(message, 500)]);
  const text = shown.map(([place, message]) => (place ? `${place}: ${message}` : message)).join('; ');
  return sentence(issues.length > 10 ? `${text}; and ${issues.length - 10} more` : text);
}

/**
 * The value that resolves to `input`, given that `args` resolved to `resolved`. An argument that validation left
 * alone keeps its reference, so that the output behind it is not stored a second time.
 */
export function inputValue(args: Value, resolved: Json, input: Json): Value {
  if (!isObject(args) || !isObject(resolved) || !isObject(input) || hasMarkers(input)) return literal(input);
  return mapValues(input, (value, key) => {
    const given = getOwn(args, key);
    const isKept = equal(value, getOwn(resolved, key)) && !markersOf(given).some(({ kind }) => kind === '$derive');
    return isKept ? (given ?? value) : value;
  });
}
