// Turns a script into the code that the engine runs. Lines stay where they were.
import type { AnyNode, IfStatement, Program } from 'acorn';
import { full, fullAncestor, simple } from 'acorn-walk';
import MagicString from 'magic-string';
import { scriptGlobals } from '../../machines/plan/script.js';
import { comparisons } from './guest.js';
import { calleeName, isFunction, methodOf, type Part, topLevelNames, withoutParens } from './parse.js';

const isLoop = ({ type }: AnyNode) => /^(For|ForIn|ForOf|While|DoWhile)Statement$/.test(type);
const isDirective = (node: AnyNode | undefined) => node?.type === 'ExpressionStatement' && !!node.directive;
const isAwait = ({ type }: AnyNode) => type === 'AwaitExpression';

function wrap(code: MagicString, node: AnyNode, before: string, after: string): void {
  code.prependRight(node.start, before).appendLeft(node.end, after);
}

function contains(node: AnyNode | null | undefined, test: (inner: AnyNode) => boolean): boolean {
  let isFound = false;
  if (node) full(node, (inner) => (isFound ||= test(inner)));
  return isFound;
}

const topLevelFunctions = ({ body }: Program): string[] =>
  body.flatMap((node) => {
    if (node.type === 'FunctionDeclaration') return node.id.name;
    const declarators = node.type === 'VariableDeclaration' ? node.declarations : [];
    return declarators.flatMap(({ id, init }) => (id.type === 'Identifier' && isFunction(init) ? id.name : []));
  });

/** The function that holds a script's work, if nothing calls it: `main`, or the only such one in a script that does nothing. */
function uncalledMain(tree: Program): string | undefined {
  const named = new Set<string>();
  simple(tree, { Identifier: ({ name }) => named.add(name) });
  const unused = topLevelFunctions(tree).filter((name) => !named.has(name));
  if (unused.includes('main')) return 'main';
  const isIdle = (node: AnyNode): boolean =>
    node.type === 'VariableDeclaration'
      ? node.declarations.every(({ init }) => isFunction(init) || !contains(init, isAwait))
      : node.type.endsWith('Declaration') || isDirective(node);
  return unused.length === 1 && tree.body.every(isIdle) ? unused[0] : undefined;
}

/** As in `await main()`, `main().catch(…)` and `(async () => {…})()`. */
function callsOwnFunction(node: AnyNode, tree: Program): boolean {
  if (node.type === 'AwaitExpression') return callsOwnFunction(node.argument, tree);
  if (node.type !== 'CallExpression') return false;
  const { callee } = node;
  if (callee.type === 'MemberExpression')
    return /^(then|catch|finally)$/.test(methodOf(node)) && callsOwnFunction(callee.object, tree);
  return isFunction(withoutParens(callee)) || topLevelFunctions(tree).includes(calleeName(node)?.name ?? '');
}

/** A script that puts its work in `async function main() {…}` means it to run, and its result to be the script's. */
function callMain(code: MagicString, tree: Program): void {
  const main = uncalledMain(tree);
  const last = tree.body.at(-1);
  if (main) code.append(`\n;return ${main}()`);
  else if (last?.type === 'ExpressionStatement' && callsOwnFunction(last.expression, tree))
    code.prependRight(last.start, 'return ');
}

/** Which way a rehearsal goes where that depends on a pretended result, and whether that leaves a loop. */
function guessFor({ consequent, alternate }: IfStatement, loop: AnyNode | undefined): [boolean, boolean] {
  const jumps = (inner: AnyNode) =>
    /^(Return|Throw|Break|Continue)Statement$/.test(inner.type) || calleeName(inner)?.name === 'finish';
  // A loop with no end of its own ends by this branch, or not at all.
  const isOpenEnded = loop?.type === 'WhileStatement' || (loop?.type === 'ForStatement' && !loop.test);
  if (isOpenEnded && contains(consequent, ({ type }) => type === 'BreakStatement')) return [true, true];
  // The way that acts, or else the one that does not jump.
  const acts = contains(consequent, isAwait);
  if (acts !== contains(alternate, isAwait)) return [acts, false];
  return [!contains(consequent, jumps) || contains(alternate, jumps), false];
}

/** Has comparisons and tests tell a pretended result from a real one. */
function addGuesses(code: MagicString, node: AnyNode, ancestors: AnyNode[]): void {
  if (
    node.type === 'BinaryExpression' &&
    comparisons.includes(node.operator) &&
    node.left.type !== 'PrivateIdentifier'
  ) {
    const lineBreaks = code.original.slice(node.left.end, node.right.start).replace(/[^\n]/g, '');
    code.update(node.left.end, node.right.start, `,${lineBreaks}`);
    wrap(code, node, ` __compare${comparisons.indexOf(node.operator)}(`, ')');
  } else if (node.type === 'UnaryExpression' && node.operator === '!') {
    code.update(node.start, node.start + 1, ' ');
    wrap(code, node, ' __not(', ')');
  } else if (node.type === 'IfStatement' || node.type === 'ConditionalExpression') {
    wrap(code, node.test, ' __test((', `),${guessFor(node as IfStatement, ancestors.findLast(isLoop))})`);
  } else if (isLoop(node) && 'test' in node && node.test) wrap(code, node.test, '__test((', '),false,true)');
}

const tick = '--__ticks<0&&(__ticks=__tick())';
const mayBeSlow = ({ type }: AnyNode) => /^(CallExpression|NewExpression|SpreadElement)$/.test(type);

/** Has whatever can go on for ever look at the time, and a catch block see whether the script has ended. */
function addTicks(code: MagicString, node: AnyNode): void {
  if (node.type === 'CatchClause') code.appendLeft(node.body.start + 1, '__tick();');
  else if (isLoop(node) && 'body' in node) wrap(code, node.body as AnyNode, `{${tick};`, '}');
  else if (isFunction(node) && contains(node.body, mayBeSlow)) {
    const { body } = node;
    if (body.type !== 'BlockStatement') wrap(code, body, `(${tick},`, ')');
    else code.appendLeft(body.body.findLast(isDirective)?.end ?? body.start + 1, `;${tick};`);
  }
}

/** Notes how far the top level has got, so that a saved plan can keep the lines that ran well. */
function addMarks(code: MagicString, { body }: Program): void {
  for (const [index, { start, loc }] of body.entries()) {
    const line = body[index - 1]?.loc?.end.line;
    if (line && line !== loc?.start.line) code.appendLeft(start, `;__ranTo(${line});`);
  }
}

function compilePart(part: Part, isReserved: (name: string) => boolean, isRehearsal: boolean): string {
  const { source, tree } = part;
  const code = new MagicString(source);
  fullAncestor(tree, (node, _, ancestors) => {
    if (isRehearsal) addGuesses(code, node, ancestors);
    addTicks(code, node);
  });
  addMarks(code, tree);
  callMain(code, tree);
  const names = topLevelNames(part)
    .filter(({ name }) => !isReserved(name))
    .map(({ name, isConstant }) => `["${name}",()=>${name}${isConstant ? '' : `,(__v)=>{${name}=__v}`}]`);
  const [first] = tree.body;
  const strict = first?.type === 'ExpressionStatement' && first.directive === 'use strict' ? '"use strict";' : '';
  return `async function(){${strict}let __ticks=0;__export([${names}]);${code}\n}`;
}

/** Code that evaluates to a list of async functions, one for each part. `isTool` names what a variable may not hide for good. */
export function compile(parts: Part[], isTool: (name: string) => boolean, isRehearsal: boolean): string {
  const isReserved = (name: string) => isTool(name) || scriptGlobals.has(name);
  let linesBefore = 0;
  const functions = parts.map((part) => {
    // Each part begins with blank lines for those before it, which are there already.
    const compiled = compilePart(part, isReserved, isRehearsal).replace('\n'.repeat(linesBefore), '');
    linesBefore += compiled.split('\n').length - 1;
    return compiled;
  });
  return `[${functions}]`;
}
