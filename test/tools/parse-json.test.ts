import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson } from '../../src/tools/parse-json.js';

test.each([
  '812345678901234567',
  '-9007199254740993',
  '9007199254740992',
  '1000000000000000000000',
  '0.1234567890123456789',
  '12345678.123456789012',
  '8.12345678901234567e17',
  '1e400',
  '-1E+400',
  '1e-400',
  '4.4e-324',
])('%s is kept as its text', (number) => {
  expect(parseJson(number)).toBe(number);
  expect(parseJson(`{"a\\\\": [${number} ], "b\\"": ${number}}`)).toEqual({ 'a\\': [number], 'b"': number });
});

test.each(['9007199254740991', '0.30000000000000004', '1e21', '6.02e23', '1.50000000000000000000', '5e-324', '0e999'])(
  '%s stays a number',
  (number) => expect(parseJson(`[${number}]`)).toEqual([Number(number)]),
);

test('everything else is read as JSON.parse reads it', () => {
  const value = fc.jsonValue().filter((json) => !/\d{16}/.test(JSON.stringify(json).replace(/\.\d+/g, '')));
  fc.assert(
    fc.property(value, (json) => {
      const text = `{"__proto__": ${JSON.stringify(json)}, "in text": "\\" 812345678901234567", "id": `;
      expect(JSON.stringify(parseJson(`${text}812345678901234567}`))).toBe(
        JSON.stringify(JSON.parse(`${text}"812345678901234567"}`)),
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.each(['{812345678901234567: 1}', '0812345678901234567', '[812345678901234567'])('%s is refused', (text) => {
  expect(() => parseJson(text)).toThrow(SyntaxError);
});
