import fc from 'fast-check';
import { expect, test } from 'vitest';
import { linesOf } from '../../src/inspector/ui/code.js';

const pieces = [...'`\'"/\\*<>(){}[]$=;. \t\n\na1é😀', '//', '/*', '*/', '</', '/>', '=>', 'await ', 'return ', '<b'];

test('highlighting keeps every character of a script, on its own line', () => {
  const keepsText = fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 40, size: 'max' }), (parts) => {
    const source = `${parts.join('')};`;
    expect(linesOf(source).map(({ tokens }) => tokens.map(({ value }) => value).join(''))).toEqual(source.split('\n'));
  });
  fc.assert(keepsText, { seed: 1, numRuns: 3000 });
});
