// Finds what is wrong with a script before any of it runs: its syntax, its names and its literal arguments.
import type { AnyNode, CallExpression } from 'acorn';
import { ancestor } from 'acorn-walk';
import { type Json, setOwn } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { certainIssues, describeIssues, type Validation } from '../../machines/plan/arguments.js';
import type { Path } from '../../machines/plan/pointer.js';
import { calleeOf, isBareName, scriptGlobals } from '../../machines/plan/script.js';
import { clip, listed } from '../../machines/text.js';
import { nearest } from '../tools/nearest.js';
import { parseJson } from '../tools/parse-json.js';
import { calleeName, type Part, parseScript, ScriptSyntaxError, topLevelNames, withoutParens } from './parse.js';

export interface ScriptChecking {
  tools: ReadonlySet<string>;
  /** The run's earlier scripts, whose top-level names this one has. */
  earlier: string[];
  oneCall: boolean;
  canDerive: boolean;
  /** Why this tool may not be called in this run, if it may not. */
  barred(tool: string): string | undefined;
  validate(tool: string, args: Json): Validation | Promise<Validation>;
}

const hints: Record<string, string> = {
  setTimeout: 'Use await sleep(ms).',
  setInterval: 'Use await sleep(ms) in a loop.',
  Intl: 'Use toLocaleString or localeCompare.',
  structuredClone: 'Use JSON.parse(JSON.stringify(value)).',
  ...Object.fromEntries(
    ['fetch', 'require', 'process', 'window'].map((name) => [name, 'A script reaches nothing but its tools.']),
  ),
};

const ignoresPromises = /^(forEach|filter|find|findLast|findIndex|some|every|sort|toSorted)$/;

/** An argument as far as it is a literal. `null` stands at each of the `open` paths. */
function literalOf(given: AnyNode, path: Path, found: { open: Path[]; partial: Path[]; inexact: string[] }): Json {
  const node = withoutParens(given);
  if (node.type === 'Literal' && !node.regex && node.bigint === undefined) {
    if (
      typeof node.value === 'number' &&
      /^[1-9]\d*(\.\d+)?$|^0\.\d+$/.test(node.raw ?? '') &&
      typeof parseJson(node.raw ?? '') === 'string'
    )
      found.inexact.push(node.raw ?? '');
    else return node.value as Json;
  }
  if (node.type === 'TemplateLiteral' && !node.expressions.length) return node.quasis[0]?.value.cooked ?? '';
  if (node.type === 'ArrayExpression' && node.elements.every((item) => item && item.type !== 'SpreadElement')) {
    return node.elements.map((item, index) => literalOf(item as AnyNode, [...path, index], found));
  }
  if (node.type === 'ObjectExpression') {
    let fields: Record<string, Json> = {};
    for (const property of node.properties) {
      if (property.type === 'Property' && !property.computed) {
        const key =
          property.key.type === 'Identifier' ? property.key.name : String((property.key as { value: unknown }).value);
        setOwn(fields, key, literalOf(property.value, [...path, key], found));
      } else {
        // It may replace any field before it, and add any other.
        fields = {};
        found.partial.push(path);
      }
    }
    return fields;
  }
  found.open.push(path);
  return null;
}

async function argumentProblems(call: CallExpression, tool: string, { validate }: ScriptChecking): Promise<string[]> {
  const found = { open: [] as Path[], partial: [] as Path[], inexact: [] as string[] };
  const args = call.arguments[0] ? literalOf(call.arguments[0], [], found) : {};
  const inexact = found.inexact.map(
    (digits) => `has the number ${clip(digits)}, which JavaScript would round. Write it in quotes.`,
  );
  const { issues = [] } = found.open[0]?.length === 0 ? {} : await validate(tool, args);
  const isGiven = (path: Path) =>
    path.reduce<unknown>((value, key) => (value as Record<string, unknown> | undefined)?.[key], args) !== undefined;
  const mayBeAdded = (path: Path) =>
    found.partial.some((at) => at.every((key, i) => key === path[i]) && (path.length === at.length || !isGiven(path)));
  const certain = certainIssues(issues, found.open).filter(({ path }) => !mayBeAdded(path));
  return certain.length ? [...inexact, `has bad arguments for ${calleeOf(tool)}: ${describeIssues(certain)}`] : inexact;
}

function survey(parts: Part[]) {
  const declared = new Set<string>();
  const functions = new Set<string>();
  const used = new Map<string, AnyNode>();
  const calls: { node: CallExpression; isAlwaysMade: boolean }[] = [];
  const imports: AnyNode[] = [];
  const visitors = {
    VariablePattern(node: AnyNode & { name: string }, _: unknown, ancestors: AnyNode[]) {
      const parent = ancestors.at(-2);
      const value = parent?.type === 'VariableDeclarator' ? parent.init : parent;
      declared.add(node.name);
      if (
        value?.type.includes('Function') &&
        (parent?.type === 'VariableDeclarator' || (value as { id?: AnyNode }).id === node)
      )
        functions.add(node.name);
    },
    Identifier(node: AnyNode & { name: string }, _: unknown, ancestors: AnyNode[]) {
      const parent = ancestors.at(-2);
      if (!used.has(node.name) && !(parent?.type === 'UnaryExpression' && parent.operator === 'typeof'))
        used.set(node.name, node);
    },
    CallExpression(node: CallExpression, _: unknown, ancestors: AnyNode[]) {
      calls.push({
        node,
        isAlwaysMade: !ancestors.some(({ type }) => /^(If|Switch|Conditional|Logical|Catch|Chain)|Function/.test(type)),
      });
    },
    ImportExpression: (node: AnyNode) => imports.push(node),
  };
  for (const { tree } of parts) ancestor(tree, visitors as never);
  return { declared, functions, used, calls, imports };
}

export async function scriptProblems(script: string, checking: ScriptChecking): Promise<string[]> {
  const { tools, canDerive } = checking;
  if (script.length > limits.scriptChars)
    return [`The script has ${script.length} characters; the limit is ${limits.scriptChars}.`];
  const parts = await parseScript(script).catch((error: Error) =>
    error instanceof ScriptSyntaxError ? error : Promise.reject(error),
  );
  if (parts instanceof Error) return [parts.message];
  if (parts.every(({ tree }) => !tree.body.length)) return ['The script is empty. Call tools, or give an answer.'];
  const earlier = (await Promise.all(checking.earlier.map(parseScript)))
    .flat()
    .flatMap(topLevelNames)
    .map(({ name }) => name);
  const { declared, functions, used, calls, imports } = survey(parts);
  const problems = new Set<string>();
  const complain = (node: AnyNode, problem: string) => problems.add(`Line ${node.loc?.start.line} ${problem}`);
  const offer = (name: string) => {
    const near = nearest(name, [...tools]);
    return near ? `Did you mean ${calleeOf(near)}?` : `The tools are: ${listed([...tools].map(calleeOf))}.`;
  };

  for (const node of imports) complain(node, 'imports, but a script reaches nothing but its tools.');
  for (const [name, node] of used) {
    if (declared.has(name)) continue;
    if (name === 'derive' && !canDerive) complain(node, 'uses derive, but the agent has no model for it.');
    if (scriptGlobals.has(name) || earlier.includes(name) || (tools.has(name) && isBareName(name))) continue;
    const isCalled = calls.some(({ node: { callee } }) => callee === node);
    const near = nearest(name, [...declared, ...earlier]);
    const hint = Object.hasOwn(hints, name) ? hints[name] : isCalled || !near ? offer(name) : `Did you mean ${near}?`;
    complain(node, `uses "${clip(name)}", which does not exist. ${hint}`);
  }

  let certainCalls = 0;
  for (const { node, isAlwaysMade } of calls.slice(0, limits.planSteps)) {
    const {
      callee,
      arguments: [first],
    } = node;
    const method =
      callee.type === 'MemberExpression' && callee.property.type === 'Identifier' ? callee.property.name : '';
    if (ignoresPromises.test(method) && first && 'async' in first && first.async) {
      complain(
        node,
        `gives ${method} an async function, which it does not await. Use a for…of loop, or await Promise.all(items.map(…)).`,
      );
    }
    const { name = '', isTool = false } = calleeName(node) ?? {};
    if (
      isTool
        ? declared.has('tools')
        : !(tools.has(name) && isBareName(name)) && !/^(finish|sleep|derive|undo)$/.test(name)
    )
      continue;
    if (!isTool && declared.has(name)) {
      if (!functions.has(name))
        complain(
          node,
          `calls ${name}, but the script has a variable of that name, which hides it. Rename the variable.`,
        );
    } else if (!tools.has(name) || !(isTool || isBareName(name))) {
      if (isTool) complain(node, `calls the tool "${clip(name)}", which does not exist. ${offer(name)}`);
    } else {
      const barred = checking.barred(name);
      for (const problem of barred ? [barred] : await argumentProblems(node, name, checking)) complain(node, problem);
      if (checking.oneCall && isAlwaysMade && ++certainCalls > 1)
        complain(node, 'makes a second call. Make one call at a time: only the next thing to do.');
    }
  }
  return [...problems].slice(0, limits.problems);
}
