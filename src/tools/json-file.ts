import { readFileSync, statSync } from 'node:fs';
import { type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { PlanchartError } from '../../machines/errors.js';
import type { Json } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { readNumber } from './parse-json.js';

const maxBytes = 4 * limits.planChars;

const loneBackslash = 'this text has a lone backslash; write each one as \\\\, or use / in a path';
const causes: Record<string, string> = {
  InvalidSymbol: 'this is not JSON; put names and text in straight double quotes (")',
  InvalidEscapeCharacter: loneBackslash,
  InvalidUnicode: loneBackslash,
  InvalidCharacter: 'this text holds a raw tab or control character; write it as an escape such as \\t',
  UnexpectedEndOfString: 'this text has no closing quote on its line',
  UnexpectedEndOfComment: 'this comment is never closed with */',
  PropertyNameExpected: 'expected a name in double quotes',
  ValueExpected: 'expected a value',
  ColonExpected: 'expected a colon',
  CommaExpected: 'expected a comma before this',
  CloseBraceExpected: 'expected a closing }',
  CloseBracketExpected: 'expected a closing ]',
  EndOfFileExpected: 'expected the end of the file; it must hold one JSON value',
};

const readCauses: Record<string, string> = {
  ENOENT: 'does not exist. Check the path',
  EISDIR: 'is a folder. Name the file in it',
  EACCES: 'may not be read by this user. Check its permissions',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'is not UTF-8 text. Save it again with the encoding UTF-8',
};

/** Reads a UTF-8 file, with or without a byte order mark. Throws a `PlanchartError` that says why it cannot. */
export function readTextFile(file: string): string {
  let cause = `is over the limit of ${maxBytes.toLocaleString('en-US')} bytes`;
  try {
    if (statSync(file).size <= maxBytes) return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    cause = readCauses[code] ?? `cannot be read: ${message}`;
  }
  throw new PlanchartError('invalid-options', `${file} ${cause}.`);
}

function explain(text: string, { error, offset }: ParseError): string {
  const found = text.charCodeAt(offset);
  if (found === 0) return 'this is not UTF-8 text; save the file again with the encoding UTF-8';
  if (text.startsWith('```', offset)) return 'delete the code fence (```) around the JSON';
  const name = `U+${found.toString(16).toUpperCase().padStart(4, '0')}`;
  if (found > 126 && /[\s\p{Cf}]/u.test(text.charAt(offset))) return `delete the invisible character ${name}`;
  return causes[printParseErrorCode(error)] ?? 'this number is malformed';
}

const tooDeep = `nested deeper than ${limits.outputDepth} levels`;

/**
 * Reads a JSON file that a person wrote: comments and trailing commas are fine, and numbers are read as `parseJson` reads
 * them. Throws a `PlanchartError` (`invalid-options`) with the line, the column and the cause, and never the file's values,
 * which may be keys.
 */
export function readJsonFile(file: string): Json {
  const text = readTextFile(file);
  if (text.trim() === '') throw new PlanchartError('invalid-options', `${file} is empty. It must hold JSON.`);
  const refusal = (offset: number, cause: string) => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    const place = `line ${lines.length}, column ${(lines.at(-1) ?? '').length + 1}`;
    return new PlanchartError('invalid-options', `${file}, ${place}: ${cause}.`);
  };

  // The parser's own `getNodeValue` rounds numbers, and lets a repeated name silently replace a server or an argument.
  function read({ type, value, offset, length, children = [] }: Node, depth: number): Json {
    if (type === 'number') return readNumber(text.slice(offset, offset + length));
    if (type !== 'array' && type !== 'object') return value;
    if (depth > limits.outputDepth) throw refusal(offset, tooDeep);
    if (type === 'array') return children.map((item) => read(item, depth + 1));
    const fields = new Map<string, Json>();
    for (const property of children) {
      const [{ value: name }, field] = property.children as [Node, Node];
      if (fields.has(name))
        throw refusal(property.offset, `${JSON.stringify(name)} is given twice; rename or remove one`);
      fields.set(name, read(field, depth + 1));
    }
    return Object.fromEntries(fields);
  }

  const errors: ParseError[] = [];
  let tree: Node | undefined;
  try {
    tree = parseTree(text, errors, { allowTrailingComma: true });
  } catch {
    // The parser reports every fault in `errors`, and throws only when it runs out of stack.
    throw new PlanchartError('invalid-options', `${file} is ${tooDeep}.`);
  }
  if (errors[0]) throw refusal(errors[0].offset, explain(text, errors[0]));
  return tree ? read(tree, 1) : null;
}
