// What can be told of a call's arguments from the script's text alone.
import type { AnyNode, CallExpression, ObjectExpression } from 'acorn';
import { type Json, type JsonObject, setOwn } from '../../machines/json.js';
import { certainIssues, describeIssues, type Validation } from '../../machines/plan/arguments.js';
import type { Path } from '../../machines/plan/pointer.js';
import { withoutParens } from './parse.js';

/** `open`: the values that are computed. `partial`: the objects that may get more fields. */
interface Unknown {
  open: Path[];
  partial: Path[];
}

function fieldsOf({ properties }: ObjectExpression, path: Path, unknown: Unknown): JsonObject {
  let fields: JsonObject = {};
  for (const property of properties) {
    if (property.type === 'Property' && !property.computed) {
      const { key, value } = property;
      const name = key.type === 'Identifier' ? key.name : String((key as { value: unknown }).value);
      setOwn(fields, name, literalOf(value, [...path, name], unknown));
    } else {
      // It may replace any field before it, and add any other.
      fields = {};
      unknown.partial.push(path);
    }
  }
  return fields;
}

/** A value as far as it is a literal. `null` stands at each of the `open` paths. */
function literalOf(given: AnyNode, path: Path, unknown: Unknown): Json {
  const node = withoutParens(given);
  if (node.type === 'Literal' && !node.regex && node.bigint === undefined) return node.value as Json;
  if (node.type === 'TemplateLiteral' && !node.expressions.length) return node.quasis[0]?.value.cooked ?? '';
  if (node.type === 'ObjectExpression') return fieldsOf(node, path, unknown);
  if (node.type === 'ArrayExpression' && node.elements.every((item) => item && item.type !== 'SpreadElement'))
    return node.elements.map((item, index) => literalOf(item as AnyNode, [...path, index], unknown));
  unknown.open.push(path);
  return null;
}

/** What is wrong with a call's arguments, whatever their computed parts turn out to be. */
export async function literalIssues(
  { arguments: [first] }: CallExpression,
  validate: (args: Json) => Validation | Promise<Validation>,
): Promise<string | undefined> {
  const unknown: Unknown = { open: [], partial: [] };
  const args = first ? literalOf(first, [], unknown) : {};
  if (unknown.open[0]?.length === 0) return undefined;
  const { issues = [] } = await validate(args);
  const isGiven = (path: Path) =>
    path.reduce<unknown>((value, key) => (value as Record<string, unknown> | undefined)?.[key], args) !== undefined;
  const mayBeAdded = (path: Path) =>
    unknown.partial.some(
      (at) => at.every((key, i) => key === path[i]) && (path.length === at.length || !isGiven(path)),
    );
  const certain = certainIssues(issues, unknown.open).filter(({ path }) => !mayBeAdded(path));
  return certain.length ? describeIssues(certain) : undefined;
}
