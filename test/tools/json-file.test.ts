import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readJsonFile } from '../../src/tools/json-file.js';
import { tempFolder } from '../temp-folder.js';

const folder = tempFolder(afterAll);
const file = join(folder, 'plan.json');
const read = (content) => {
  writeFileSync(file, content);
  return readJsonFile(file);
};

test('a byte order mark, CRLF, comments, trailing commas and other scripts are read', () => {
  const text =
    '\ufeff// note\r\n{\r\n "名前": ["Привет // 😀", 1e3, null,], /* more */\r\n "b": { "名前": {} },\r\n}\r\n';
  expect(read(text)).toEqual({ 名前: ['Привет // 😀', 1000, null], b: { 名前: {} } });
});

test('a number that JavaScript would round is read as its text', () => {
  expect(read('{ "id": 812345678901234567, "more": [0.1234567890123456789, 1e400, 6.02e23] }')).toEqual({
    id: '812345678901234567',
    more: ['0.1234567890123456789', '1e400', 6.02e23],
  });
});

test('a __proto__ key stays data', () => {
  expect(JSON.stringify(read('{"__proto__":{"a":1}}'))).toBe('{"__proto__":{"a":1}}');
});

test.each([
  ['{\r\n  "a": 1\r\n  "b": 2\r\n}', 'line 3, column 3: expected a comma before this'],
  ['{ "cwd": "C:\\Users" }', 'line 1, column 10: this text has a lone backslash'],
  ['{ "cwd": "C:\\users" }', 'line 1, column 10: this text has a lone backslash'],
  ['{ “a”: 1 }', 'line 1, column 3: this is not JSON; put names and text in straight double quotes'],
  ['{\u00a0"a": 1 }', 'line 1, column 2: delete the invisible character U+00A0'],
  ['{ "a": 1,\n  "a": 2 }', 'line 2, column 3: "a" is given twice'],
  ['{ "a": [1', 'expected a closing ]'],
  ['{}\n{}', 'line 2, column 1: expected the end of the file'],
  ['['.repeat(100_000), 'nested deeper than 256 levels'],
  ['['.repeat(257) + ']'.repeat(257), 'column 257: nested deeper than 256 levels'],
  ['// nothing', 'expected a value'],
  [' \n', 'is empty'],
  ['```json\n{}\n```', 'line 1, column 1: delete the code fence'],
  [Buffer.from('\ufeff{}', 'utf16le'), 'is not UTF-8 text. Save it again'],
  [Buffer.from('{}', 'utf16le'), 'not UTF-8 text'],
  [Buffer.from('"caf\xe9"', 'latin1'), 'is not UTF-8 text'],
])('a faulty file gets its place and cause: %#', (content, message) => {
  expect(() => read(content)).toThrow(message);
  expect(() => read(content)).toThrow(file);
});

test('an error never quotes a value', () => {
  expect(() => read('{ "KEY": sk-secret }')).toThrow(/^(?!.*secret).*column 10/);
});

test('a missing file and a folder are named as such', () => {
  expect(() => readJsonFile(join(folder, 'gone.json'))).toThrow('gone.json does not exist');
  expect(() => readJsonFile(folder)).toThrow('is a folder');
});
