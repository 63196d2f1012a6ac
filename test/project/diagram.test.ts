import { expect, test } from 'vitest';
import { pages, redrawn, textOf } from './diagram.js';

test.each(pages)('%s shows the chart as it is', (page) => {
  expect(textOf(page)).toMatch(/<!-- chart -->.*stateDiagram.*<!-- \/chart -->/s);
  expect(textOf(page), 'Run `npm run diagram`').toBe(redrawn(textOf(page)));
});

test('a drawing that is out of date is replaced, and the text around it is kept', () => {
  const text = redrawn('Before\n<!-- chart -->\nold --> older\n<!-- /chart -->\nAfter');
  expect(text).toMatch(/^Before\n.*observing --> retrying: canRetry.*\nAfter$/s);
  expect(text).not.toContain('older');
});
