import { readFileSync, statSync } from 'node:fs';
import { type ParseErrorCode, printParseErrorCode, visit } from 'jsonc-parser';
import { PlanchartError } from '../../machines/errors.js';
import { type Json, type JsonObject, setOwn } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';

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

/**
 * Reads a JSON file that a person wrote: comments and trailing commas are fine. Throws a `PlanchartError`
 * (`invalid-options`) with the line, the column and the cause, and never the file's values, which may be keys.
 */
export function readJsonFile(file: string): Json {
  const text = readTextFile(file);
  if (text.trim() === '') throw new PlanchartError('invalid-options', `${file} is empty. It must hold JSON.`);
  const refuse = (line: number, column: number, cause: string) => {
    throw new PlanchartError('invalid-options', `${file}, line ${line + 1}, column ${column + 1}: ${cause}.`);
  };
  const root: Json[] = [];
  const open: (Json[] | JsonObject)[] = [root];
  let key = '';
  const add = (value: Json) => {
    const parent = open.at(-1) ?? root;
    if (Array.isArray(parent)) parent.push(value);
    else setOwn(parent, key, value);
  };
  const begin = (value: Json[] | JsonObject, line: number, column: number) => {
    if (open.length > limits.outputDepth) refuse(line, column, `nested deeper than ${limits.outputDepth} levels`);
    add(value);
    open.push(value);
  };
  const explain = (error: ParseErrorCode, offset: number) => {
    const found = text.charCodeAt(offset);
    if (found === 0) return 'this is not UTF-8 text; save the file again with the encoding UTF-8';
    if (text.startsWith('```', offset)) return 'delete the code fence (```) around the JSON';
    const name = `U+${found.toString(16).toUpperCase().padStart(4, '0')}`;
    if (found > 126 && /[\s\p{Cf}]/u.test(text.charAt(offset))) return `delete the invisible character ${name}`;
    return causes[printParseErrorCode(error)] ?? 'this number is malformed';
  };
  visit(
    text,
    {
      onObjectBegin: (_offset, _length, line, column) => begin({}, line, column),
      onArrayBegin: (_offset, _length, line, column) => begin([], line, column),
      onObjectEnd: () => open.pop(),
      onArrayEnd: () => open.pop(),
      onLiteralValue: add,
      onObjectProperty(name, _offset, _length, line, column) {
        // JSON.parse would keep the last, and silently lose a server or an argument.
        if (Object.hasOwn(open.at(-1) ?? root, name)) {
          refuse(line, column, `${JSON.stringify(name)} is given twice; rename or remove one`);
        }
        key = name;
      },
      onError: (error, offset, _length, line, column) => refuse(line, column, explain(error, offset)),
    },
    { allowTrailingComma: true },
  );
  return root[0] ?? null;
}
