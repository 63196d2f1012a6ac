// Turns a script into the code that the engine runs. Lines stay where they were.
import type { AnyNode, IfStatement } from 'acorn';
import { ancestor, findNodeAt, full } from 'acorn-walk';
import MagicString from 'magic-string';
import { scriptGlobals } from '../../machines/plan/script.js';
import { calleeName, type Part, topLevelNames } from './parse.js';

const isLoop = ({ type }: AnyNode) => /^(For|ForIn|ForOf|While|DoWhile)Statement$/.test(type);
const comparisons = /^([!=]==?|[<>]=?|in|instanceof)$/;

function wrap(code: MagicString, node: AnyNode, before: string, after: string): void {
  code.prependRight(node.start, before).appendLeft(node.end, after);
}

/** A script that puts its work in `async function main() {…}` means it to run, and its result to be the script's. */
function callMain(code: MagicString, { tree }: Part): void {
  const last = tree.body.at(-1);
  const named = new Set<string>();
  full(
    tree,
    (node) =>
      node.type === 'Identifier' && findNodeAt(tree, node.start, node.end, 'Expression') && named.add(node.name),
  );
  const functions = tree.body.flatMap((node) => (node.type === 'FunctionDeclaration' ? node.id.name : []));
  const constants = topLevelNames({ tree, source: '' }).map(({ name }) => name);
  const isOnlyDeclarations = tree.body.every(({ type }) => type.endsWith('Declaration'));
  const unused = (
    constants.includes('main') ? ['main'] : isOnlyDeclarations && tree.body.length === functions.length ? functions : []
  ).filter((name) => !named.has(name));
  if (unused.length === 1) return void code.append(`\n;return ${unused[0]}()`);
  if (last?.type !== 'ExpressionStatement') return;
  const call = last.expression.type === 'AwaitExpression' ? last.expression.argument : last.expression;
  if (call.type !== 'CallExpression') return;
  const isOwn = call.callee.type === 'ParenthesizedExpression' || constants.includes(calleeName(call)?.name ?? '');
  if (isOwn) code.prependRight(last.start, 'return ');
}

function contains(node: AnyNode | null | undefined, test: (inner: AnyNode) => boolean): boolean {
  let isFound = false;
  if (node) full(node, (inner) => (isFound ||= test(inner)));
  return isFound;
}

/** Which way a rehearsal goes where that depends on a pretended result: the way that acts, or else that does not jump. */
function guessFor(
  { consequent, alternate }: Pick<IfStatement, 'consequent' | 'alternate'>,
  loop: AnyNode | undefined,
): [boolean, boolean] {
  const acts = (inner: AnyNode) => inner.type === 'AwaitExpression';
  const jumps = (inner: AnyNode) =>
    /^(Return|Throw|Break|Continue)Statement$/.test(inner.type) || calleeName(inner)?.name === 'finish';
  // A loop with no end of its own ends by this branch, or not at all.
  const isOpenEnded = loop?.type === 'WhileStatement' || (loop?.type === 'ForStatement' && !loop.test);
  if (isOpenEnded && contains(consequent, ({ type }) => type === 'BreakStatement')) return [true, true];
  if (contains(consequent, acts) !== contains(alternate, acts)) return [contains(consequent, acts), false];
  return [!contains(consequent, jumps) || contains(alternate, jumps), false];
}

/** Has comparisons and tests tell a pretended result from a real one. */
function instrument(code: MagicString, node: AnyNode, loop: AnyNode | undefined): void {
  if (node.type === 'BinaryExpression' && comparisons.test(node.operator) && node.left.type !== 'PrivateIdentifier') {
    code.update(node.left.end, node.right.start, ',');
    wrap(code, node, '__compare(', `,(a,b)=>a ${node.operator} b)`);
  } else if (node.type === 'UnaryExpression' && node.operator === '!') {
    code.update(node.start, node.start + 1, ' ');
    wrap(code, node, ' __not(', ')');
  } else if (node.type === 'IfStatement' || node.type === 'ConditionalExpression') {
    wrap(code, node.test, ' __test((', `),${guessFor(node as IfStatement, loop)})`);
  } else if (isLoop(node) && 'test' in node && node.test) wrap(code, node.test, '__test((', '),false,true)');
}

function compilePart(part: Part, reserved: (name: string) => boolean, isRehearsal: boolean): string {
  const code = new MagicString(part.source);
  const visit = (node: AnyNode, _: unknown, ancestors: AnyNode[]) => {
    if (isRehearsal) instrument(code, node, ancestors.findLast(isLoop));
    if (node.type === 'CatchClause') code.appendLeft(node.body.start + 1, '__tick();');
    else if (isLoop(node) && 'body' in node) wrap(code, node.body as AnyNode, '{__tick();', '}');
  };
  const types =
    'ForStatement ForInStatement ForOfStatement WhileStatement DoWhileStatement CatchClause IfStatement ConditionalExpression BinaryExpression UnaryExpression';
  ancestor(part.tree, Object.fromEntries(types.split(' ').map((type) => [type, visit])));
  callMain(code, part);
  const names = topLevelNames(part)
    .filter(({ name }) => !reserved(name))
    .map(({ name, isConstant }) => `["${name}",()=>${name}${isConstant ? '' : `,(__v)=>{${name}=__v}`}]`);
  const strict =
    part.tree.body[0]?.type === 'ExpressionStatement' && part.tree.body[0].directive === 'use strict'
      ? '"use strict";'
      : '';
  return `async function(){${strict}__export([${names}]);${code}\n}`;
}

/** Code that evaluates to a list of async functions, one for each part. `isTool` names what a variable may not hide for good. */
export function compile(parts: Part[], isTool: (name: string) => boolean, isRehearsal: boolean): string {
  const reserved = (name: string) => isTool(name) || scriptGlobals.has(name);
  let line = 0;
  const functions = parts.map((part) => {
    // Each part begins with blank lines for those before it, which are there already.
    const compiled = compilePart(part, reserved, isRehearsal).replace(new RegExp(`\\n{${line}}`), '');
    line += compiled.split('\n').length - 1;
    return compiled;
  });
  return `[${functions}]`;
}
