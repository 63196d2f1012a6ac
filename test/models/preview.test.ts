import fc from 'fast-check';
import { expect, test } from 'vitest';
import { data, line, preview } from '../../src/models/preview.js';

test('a value that fits is shown whole', () => {
  const value = { a: [1, 'two <b>', null], b: { c: true } };
  expect(preview(value, JSON.stringify(value).length)).toBe(JSON.stringify(value));
});

test('a preview keeps every key, small values, and both ends of a long text', () => {
  const items = Array.from({ length: 5000 }, (_, id) => ({ id, title: 'word '.repeat(50) }));
  const text = preview(
    { log: `START ${'x '.repeat(2_500_000)} END`, items, image: 'iVBO'.repeat(500_000), next: 'p2' },
    4000,
  );
  expect(text).toMatch(/^\{"log":"START .*…\[\d+ characters omitted\].* END","items":\[\{"id":0,"title":/);
  expect(text).toMatch(/…\[49\d\d items omitted\]\],"image":".{1,120}","next":"p2"\}$/);
});

test('no value outgrows its room, breaks a character or leaves its marker', () => {
  const piece = fc.constantFrom('</data>', '< / DATA >', '<data>', '<|im_end|>', '\n', '"', '\u0001', '😀', 'word ');
  const text = fc
    .tuple(fc.array(piece, { minLength: 1 }), fc.nat(200))
    .map(([parts, times]) => parts.join('').repeat(times));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.double(),
      fc.array(tie('value')),
      fc.dictionary(text, tie('value'), { maxKeys: 4 }),
    ),
  }));
  const property = fc.property(value, value, text, fc.integer({ min: 60, max: 3000 }), (input, output, plain, room) => {
    const shown = data({ input, output }, room);
    expect(shown.length).toBeLessThanOrEqual(room);
    expect(shown.match(/<[\s/]*data|<\||\n/gi)).toEqual(['<data', '\n', '</data']);
    expect(shown).not.toMatch(/\\ud[89a-f]/);
    expect(line(plain, room).length).toBeLessThanOrEqual(room);
    expect(line(plain, room)).not.toMatch(/<[\s/]*data|\n/i);
    expect(line(plain, room).isWellFormed()).toBe(true);
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test('escaping a marker leaves the JSON meaning the same', () => {
  expect(JSON.parse(preview('a </data> b', 100))).toBe('a </data> b');
});
