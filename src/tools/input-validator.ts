import type { JsonObject } from '../../machines/json.js';
import { pointerOf } from '../../machines/plan/pointer.js';
import type { FindDropped } from './dropped-arguments.js';
import { readNumbers, roundedNumbers } from './exact-numbers.js';
import { SchemaNode } from './schema-node.js';
import type { Schema } from './tool.js';
import { after } from './validator.js';

/**
 * Adds to a schema's own verdict that the tool must get its arguments as they were sent: none dropped, none rounded.
 * `sendsDigits`: the tool passes a long number on as its digits, and never holds it as a JavaScript number.
 */
export function inputValidator(
  describe: () => JsonObject,
  validate: Schema['validate'],
  findDropped: FindDropped,
  { sendsDigits = false } = {},
): Schema['validate'] {
  let made: SchemaNode | undefined;
  return (given) => {
    made ??= new SchemaNode(describe());
    const root = made;
    const { args, long, issues: inexact } = readNumbers(given, root, sendsDigits);
    return after(validate(args), (result) =>
      after(findDropped(args, root, result), (dropped) => {
        const issues = [...dropped, ...inexact, ...(result.issues ? [] : roundedNumbers(long, result.value, root))];
        if (issues.length === 0) return result;
        // What the schema says of the same argument, such as "expected number", would only hide the cause.
        const explained = new Set(issues.map(({ path }) => pointerOf(path)));
        return { issues: [...issues, ...(result.issues ?? []).filter(({ path }) => !explained.has(pointerOf(path)))] };
      }),
    );
  };
}
