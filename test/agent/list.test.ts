import fc from 'fast-check';
import { expect, test } from 'vitest';
import { appended, emptyList, itemAt, itemsOf, withItem } from '../../machines/run/list.js';

test('a list holds what an array would, across chunks, and a change leaves the old list alone', () => {
  const property = fc.property(fc.array(fc.nat(3000), { minLength: 1, maxLength: 5 }), fc.nat(), (sizes, place) => {
    let [list, array] = [withItem(emptyList, 0, 0), [0]];
    for (const size of sizes) {
      const items = Array.from({ length: size }, (_, i) => array.length + i);
      [list, array] = [appended(list, items), [...array, ...items]];
    }
    const index = place % array.length;
    const changed = withItem(list, index, -1);
    expect([list.size, itemAt(changed, index), itemAt(list, list.size)]).toEqual([array.length, -1, undefined]);
    expect(itemsOf(list, index).join()).toBe(array.slice(index).join());
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
