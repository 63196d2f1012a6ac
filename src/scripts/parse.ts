// Reads a script, as models really write them, into a syntax tree.
import { type AnyNode, type CallExpression, type Function as FunctionNode, type Program, parse } from 'acorn';
import { ancestor, simple } from 'acorn-walk';
import { limits } from '../../machines/limits.js';
import { nextScript } from '../../machines/plan/script.js';

/** One part of a script. `source` has no types left in it, and begins with blank lines so that line numbers hold. */
export interface Part {
  source: string;
  tree: Program;
}

/** A script that is not JavaScript. Its message is fit for a repair. */
export class ScriptSyntaxError extends Error {}

const options = {
  ecmaVersion: 'latest',
  allowAwaitOutsideFunction: true,
  allowReturnOutsideFunction: true,
  locations: true,
  preserveParens: true,
} as const;

async function withoutTypes(source: string): Promise<string> {
  const { transform } = await import('sucrase');
  const [head, tail] = ['async function script() {', '\n}'];
  const { code } = transform(head + source + tail, {
    transforms: ['typescript'],
    disableESTransforms: true,
    keepUnusedImports: true,
  });
  return code.slice(head.length, -tail.length);
}

/** `new Set<string>(ids)` is also JavaScript, of a kind that nobody means. */
const typeArguments = /\w<(string|number|boolean|any|unknown|[A-Z]\w*)(\[\])?>\(/;

async function parsePart(source: string): Promise<Part> {
  let failure: Error | undefined;
  try {
    const tree = parse(source, options);
    if (!typeArguments.test(source)) return { source, tree };
  } catch (error) {
    failure = error as Error;
  }
  try {
    const plain = await withoutTypes(source);
    return { source: plain, tree: parse(plain, options) };
  } catch {
    if (!failure) return { source, tree: parse(source, options) };
  }
  const line = (failure as { loc?: { line: number } }).loc?.line;
  const cause = /'import' and 'export'/.test(failure.message)
    ? 'a script has no import or export'
    : failure.message.replace(/ \(\d+:\d+\)$/, '');
  throw new ScriptSyntaxError(`${line ? `Line ${line}` : 'The script'} is not JavaScript: ${cause}.`);
}

/** Everything that reads a tree is recursive, so one that is too deep is refused here, once. */
function checkDepth(part: Part): Part {
  const refusal = new ScriptSyntaxError(`The script is nested deeper than the limit of ${limits.scriptDepth} levels.`);
  const visit = (_node: AnyNode, _: unknown, { length }: AnyNode[]) => {
    if (length > limits.scriptDepth) throw refusal;
  };
  try {
    ancestor(part.tree, { Expression: visit, Statement: visit, Pattern: visit });
  } catch {
    throw refusal;
  }
  return part;
}

const parsed = new Map<string, Promise<Part[]>>();
const remembered = 100;

/** Rejects with a `ScriptSyntaxError`. */
export function parseScript(script: string): Promise<Part[]> {
  const known = parsed.get(script);
  if (known) return known;
  const text = script.replaceAll('\r\n', '\n').replace(/^\ufeff?#!/, '//');
  let linesBefore = 0;
  const parts = text.split(nextScript).map((part) => {
    const source = '\n'.repeat(linesBefore) + part;
    linesBefore += (part + nextScript).split('\n').length - 1;
    return parsePart(source).then(checkDepth);
  });
  const all = Promise.all(parts);
  if (parsed.size >= remembered) parsed.clear();
  parsed.set(script, all);
  return all;
}

export const withoutParens = (node: AnyNode): AnyNode =>
  node.type === 'ParenthesizedExpression' ? withoutParens(node.expression) : node;

export const isFunction = (node: AnyNode | null | undefined): node is AnyNode & FunctionNode =>
  /^(Arrow)?Function(Expression|Declaration)$/.test(node?.type ?? '');

/** The method of a call such as `items.map(…)`. */
export const methodOf = ({ callee }: CallExpression): string =>
  callee.type === 'MemberExpression' && callee.property.type === 'Identifier' ? callee.property.name : '';

/** The names that a pattern binds. */
function namesIn(pattern: AnyNode | null | undefined): string[] {
  switch (pattern?.type) {
    case 'Identifier':
      return [pattern.name];
    case 'ObjectPattern':
      return pattern.properties.flatMap((property) =>
        namesIn(property.type === 'Property' ? property.value : property),
      );
    case 'ArrayPattern':
      return pattern.elements.flatMap(namesIn);
    case 'RestElement':
      return namesIn(pattern.argument);
    default:
      return pattern?.type === 'AssignmentPattern' ? namesIn(pattern.left) : [];
  }
}

/** The names that a part declares at its top level, and whether each can be assigned to. */
export const topLevelNames = ({ tree }: Part): { name: string; isConstant: boolean }[] =>
  tree.body.flatMap((statement) => {
    if (statement.type === 'FunctionDeclaration' || statement.type === 'ClassDeclaration')
      return { name: statement.id.name, isConstant: false };
    if (statement.type !== 'VariableDeclaration') return [];
    return statement.declarations
      .flatMap(({ id }) => namesIn(id))
      .map((name) => ({ name, isConstant: statement.kind === 'const' }));
  });

/** The tool or function that a call names: `search(…)`, `tools.search(…)` or `tools['a.b'](…)`. */
export function calleeName(node: AnyNode): { name: string; isTool: boolean } | undefined {
  const callee = node.type === 'CallExpression' ? node.callee : undefined;
  if (callee?.type === 'Identifier') return { name: callee.name, isTool: false };
  if (callee?.type !== 'MemberExpression' || callee.object.type !== 'Identifier' || callee.object.name !== 'tools')
    return undefined;
  const { property, computed } = callee;
  const name =
    property.type === 'Literal' ? property.value : !computed && property.type === 'Identifier' && property.name;
  return typeof name === 'string' ? { name, isTool: true } : undefined;
}

/** The field names that a script spells out, but for those that it sets itself. Only such a name can be a guess. */
export function spelledKeys(parts: Part[]): Set<string> {
  const [read, written] = [new Set<string>(), new Set<string>()];
  const keyOf = (node: AnyNode) =>
    node.type === 'Identifier' ? node.name : node.type === 'Literal' ? String(node.value) : '';
  for (const { tree } of parts) {
    simple(tree, {
      MemberExpression: ({ property, computed }) => computed || read.add(keyOf(property)),
      Literal: ({ value }) => typeof value === 'string' && read.add(value),
      ObjectPattern: ({ properties }) =>
        properties.map((property) => property.type === 'Property' && read.add(keyOf(property.key))),
      AssignmentExpression: ({ left }) => left.type === 'MemberExpression' && written.add(keyOf(left.property)),
    });
  }
  return new Set(
    [...read].filter(
      (key) => /^[A-Za-z_$@][\w$ /-]*$/.test(key) && !written.has(key) && !/^(then|toJSON|length)$/.test(key),
    ),
  );
}
