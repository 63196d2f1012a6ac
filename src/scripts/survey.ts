// What a script declares, uses and calls, for the check.
import type { AnyNode, CallExpression, Identifier } from 'acorn';
import { ancestor } from 'acorn-walk';
import { isFunction, type Part } from './parse.js';

/** A node, with those around it from the outermost in, but for parentheses. */
export interface Found<Node = AnyNode> {
  node: Node;
  around: AnyNode[];
}

/** One declaration of a name: where it holds, and its value if that cannot change. */
export interface Binding {
  scope: AnyNode | undefined;
  value?: AnyNode | null | undefined;
}

export interface Survey {
  bindings: Map<string, Binding[]>;
  names: Found<Identifier>[];
  calls: Found<CallExpression>[];
  imports: AnyNode[];
  numbers: Found<AnyNode & { raw?: string }>[];
}

const isPattern = ({ type }: AnyNode) => /Pattern$|^(RestElement|Property)$/.test(type);

function bindingOf({ node, around }: Found<Identifier>): Binding {
  const at = around.findLastIndex((outer) => !isPattern(outer));
  const [owner, parent, grandparent] = [around[at], around[at - 1], around[at - 2]];
  if (owner?.type === 'VariableDeclarator' && parent?.type === 'VariableDeclaration') {
    const isKnown = owner.id === node && (parent.kind === 'const' || isFunction(owner.init));
    const scope = parent.kind === 'var' ? (around.findLast(isFunction) ?? around[0]) : grandparent;
    return { scope, value: isKnown ? owner.init : undefined };
  }
  if (owner && 'id' in owner && owner.id === node)
    return { scope: owner.type.endsWith('Declaration') ? parent : owner, value: owner };
  // Anything else is an assignment, which may make a global.
  return { scope: isFunction(owner) || owner?.type === 'CatchClause' ? owner : around[0] };
}

export function survey(parts: Part[]): Survey {
  const all: Survey = { bindings: new Map(), names: [], calls: [], imports: [], numbers: [] };
  const found = <Node>(node: Node, ancestors: AnyNode[]): Found<Node> => ({
    node,
    around: ancestors.filter((outer) => outer !== node && outer.type !== 'ParenthesizedExpression'),
  });
  for (const { tree } of parts) {
    ancestor(tree, {
      Pattern(node, _, ancestors) {
        if (node.type !== 'Identifier') return;
        const binding = bindingOf(found(node, ancestors));
        if (!all.bindings.get(node.name)?.push(binding)) all.bindings.set(node.name, [binding]);
      },
      Identifier: (node, _, ancestors) => all.names.push(found(node, ancestors)),
      CallExpression: (node, _, ancestors) => all.calls.push(found(node, ancestors)),
      ImportExpression: (node) => all.imports.push(node),
      Literal: (node, _, ancestors) => typeof node.value === 'number' && all.numbers.push(found(node, ancestors)),
    });
  }
  return all;
}

/** The script's own declaration that a name means at this place, if there is one. */
export function bindingAt({ bindings }: Survey, name: string, around: AnyNode[]): Binding | undefined {
  const candidates = bindings.get(name) ?? [];
  const scope = around.findLast((outer) => candidates.some((binding) => binding.scope === outer));
  return scope && candidates.find((binding) => binding.scope === scope);
}
