// Finds the promises that a script takes for their results.
import type { AnyNode } from 'acorn';
import { isFunction, methodOf, withoutParens } from './parse.js';
import type { Found } from './survey.js';

const testsItems = /^(filter|find|findLast|findIndex|some|every|sort|toSorted)$/;

/** The name of the method, if this call gives an async function to one that does not await it. */
export function ignoredCallback(call: AnyNode): string | undefined {
  if (call.type !== 'CallExpression') return undefined;
  const [first] = call.arguments;
  const method = methodOf(call);
  return isFunction(first) && first.async && (method === 'forEach' || testsItems.test(method)) ? method : undefined;
}

/** Whether what stands around an expression looks into its value, which makes no sense for a promise. */
export function isLookedInto({ node, around }: Found): boolean {
  const [outer, parent] = around.slice(-2);
  const is = (part: AnyNode | null | undefined) => !!part && withoutParens(part) === node;
  switch (parent?.type) {
    case 'BinaryExpression':
    case 'TemplateLiteral':
    case 'SpreadElement':
    case 'ForInStatement':
    case 'ForOfStatement':
      return true;
    case 'UnaryExpression':
      return parent.operator !== 'void';
    case 'LogicalExpression':
      return is(parent.left);
    case 'MemberExpression':
      return !(parent.property.type === 'Identifier' && /^(then|catch|finally)$/.test(parent.property.name));
    case 'VariableDeclarator':
      return parent.id.type !== 'Identifier';
    case 'CallExpression':
      return /^(keys|values|entries|isArray|stringify)$/.test(methodOf(parent));
    case 'ArrowFunctionExpression':
      return !parent.async && outer?.type === 'CallExpression' && testsItems.test(methodOf(outer));
    default:
      return !!parent && 'test' in parent && is(parent.test);
  }
}
