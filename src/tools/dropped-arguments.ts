// An argument that would never reach the tool is a bad argument: it may be the `dryRun` that was meant to make a call safe.
import { equal, type Json } from '../../machines/json.js';
import { type Path, pointerOf } from '../../machines/plan/pointer.js';
import { listed } from '../../machines/text.js';
import { nearest } from './nearest.js';
import { type Holder, type SchemaNode, valueAt, walk } from './schema-node.js';
import { toJson } from './to-json.js';
import type { Issue, Validated } from './tool.js';
import { after, copy, type MaybePromise, type Validator } from './validator.js';

export type FindDropped = (args: unknown, root: SchemaNode, result: Validated<unknown>) => MaybePromise<Issue[]>;

/** A key of `holder` that not every form of its object declares. `node` describes `holder`, and `path` leads to it. */
interface Extra {
  holder: Holder;
  key: string;
  node: SchemaNode;
  path: Path;
}

function extrasOf(args: unknown, root: SchemaNode, counts: (node: SchemaNode) => boolean): Extra[] {
  const extras: Extra[] = [];
  walk(args, root, (holder, key, node, path) => {
    if (typeof key === 'number' || node.sharedNames.has(key) || holder[key] === undefined || !counts(node)) return;
    extras.push({ holder, key, node, path: [...path] });
  });
  return extras;
}

const isUndeclared = ({ key, node }: Extra) => !node.names.has(key);
const meantFor = ({ holder, key, node }: Extra) =>
  nearest(
    key,
    [...node.names].filter((name) => !Object.hasOwn(holder, name)),
  );
const isMisspelt = (extra: Extra) => isUndeclared(extra) && meantFor(extra) !== undefined;

function issueOf(extra: Extra): Issue {
  const { key, node } = extra;
  const path = [...extra.path, key];
  if (!isUndeclared(extra))
    return { path, message: 'The tool would ignore this: it is invalid, or does not go with the other arguments' };
  const meant = meantFor(extra) ?? nearest(key, node.names);
  const known = node.names.size > 0 ? `. It takes: ${listed([...node.names])}` : '';
  return { path, message: `The tool has no argument of this name${meant ? `. Did you mean "${meant}"?` : known}` };
}

/** JSON Schema drops nothing itself, but whatever is behind it will ignore a misspelt name. */
export const misspeltArguments: FindDropped = (args, root) =>
  extrasOf(args, root, (node) => node.names.size > 0 && !node.isMap)
    .filter(isMisspelt)
    .map(issueOf);

/** Makes copies of `args` in which `change` has been applied to the object that holds each of `extras`. */
const changed = (args: unknown, extras: Extra[], change: (holder: Holder, extra: Extra) => void) => () => {
  const made = copy(args);
  const holders = extras.map(({ path }) => valueAt(made, path) as Holder);
  for (const [index, extra] of extras.entries()) change(holders[index] as Holder, extra);
  return made;
};

/** Validates again, to see which of `extras` the schema never looks at. */
function unread(validate: Validator, args: unknown, extras: Extra[]): MaybePromise<Set<Extra>> {
  const left = new Set(extras);
  const watched = changed(args, extras, (holder, extra) => {
    let value = holder[extra.key];
    const get = () => {
      left.delete(extra);
      return value;
    };
    Object.defineProperty(holder, extra.key, { get, set: (next) => (value = next) });
  });
  return after(validate(watched), () => left);
}

/** Whether the tool gets the same `input` without these arguments, and with nonsense in their place. */
function makeNoDifference(validate: Validator, args: unknown, extras: Extra[], input: unknown): MaybePromise<boolean> {
  const isSame = (change: (holder: Holder, extra: Extra) => void) =>
    after(
      validate(changed(args, extras, change)),
      (other) => !other.issues && equal(jsonOf(other.value), jsonOf(input)),
    );
  return after(
    isSame((holder, { key }) => delete holder[key]),
    (same) => same && isSame((holder, { key }) => Object.defineProperty(holder, key, { value: {} })),
  );
}

const jsonOf = (value: unknown): Json => toJson(value).json;

/** Each name costs two more validations, so only the first few are tried. */
const mostNamesTried = 20;

/** Of `extras`, which the schema reads, those that it then throws away: after a spread, say, or in a form that failed. */
function discarded(validate: Validator, args: unknown, extras: Extra[], input: unknown): MaybePromise<Extra[]> {
  let found: MaybePromise<Extra[]> = [];
  for (const name of [...new Set(extras.map(({ key }) => key))].slice(0, mostNamesTried)) {
    const named = extras.filter(({ key }) => key === name);
    found = after(found, (before: Extra[]) =>
      after(makeNoDifference(validate, args, named, input), (isLost) => (isLost ? [...before, ...named] : before)),
    );
  }
  return found;
}

/** One issue for each, but none for what lies inside another. */
function outermostIssues(extras: Extra[]): Issue[] {
  const pointers = new Set(extras.map(({ path, key }) => pointerOf([...path, key])));
  return extras
    .filter(({ path }) => !path.some((_, end) => pointers.has(pointerOf(path.slice(0, end + 1)))))
    .map(issueOf);
}

/**
 * A Standard Schema may strip a key, or a transform may put it elsewhere, and its JSON Schema does not say which. So a key
 * that is neither declared nor passed on is judged by what the schema does with it.
 */
export const droppedArguments =
  (validate: Validator): FindDropped =>
  (args, root, result) => {
    const isUndescribed = root.types.has('object') && !root.isClosed && !root.isOpen;
    const extras = extrasOf(args, root, (node) => node.isClosed || (isUndescribed && !result.issues));
    if (extras.length === 0) return [];
    // With other faults, or arguments not yet known, there is no input to compare with, and no telling which form is meant.
    if (result.issues) {
      const undeclared = extras.filter(isUndeclared);
      if (undeclared.length === 0) return [];
      return after(unread(validate, args, undeclared), (left) => outermostIssues([...left]));
    }
    const isKept = ({ holder, key, path }: Extra) =>
      equal(holder[key] as Json, valueAt(result.value, [...path, key]) as Json);
    const misspelt = extras.filter((extra) => isKept(extra) && isMisspelt(extra));
    const gone = extras.filter((extra) => !isKept(extra));
    if (gone.length === 0) return outermostIssues(misspelt);
    return after(unread(validate, args, gone), (left) => {
      const read = gone.filter((extra) => !left.has(extra));
      return after(discarded(validate, args, read, result.value), (lost) =>
        outermostIssues([...misspelt, ...left, ...lost]),
      );
    });
  };
