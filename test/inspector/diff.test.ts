import { diffPlans } from 'planchart/machines';
import { expect, test } from 'vitest';
import { from, plan, step } from '../agent/kit.js';

const told = (...given) =>
  diffPlans(...given).map(({ change, before, after }) => `${change} ${before?.id ?? '-'} ${after?.id ?? '-'}`);

test('steps that were only renamed are kept, and so are those that refer to them', () => {
  const stepsOf = (a, b) => plan(step(a, 'get'), step(b, 'put', { x: from(`${a}/x`), y: { $template: `{{${a}/y}}` } }));
  expect(told(stepsOf('s1', 's2'), stepsOf('s2', 's1'))).toEqual(['kept s1 s2', 'kept s2 s1']);
});

test('the same words, referring to another call, are a change', () => {
  const put = step('p', 'put', { x: from('a') });
  const before = plan(step('a', 'get', { n: 1 }), step('b', 'get', { n: 2 }), put);
  const after = plan(step('b', 'get', { n: 1 }), step('a', 'get', { n: 2 }), put);
  expect(told(before, after)).toEqual(['kept a b', 'kept b a', 'changed p p']);
});

test('a changed step is paired with the one that it resembles, and its readers are kept', () => {
  const pay = (id, to, euros) => step(id, 'pay', { to, euros });
  const note = (id, source) => step(id, 'note', { receipt: from(source) });
  const before = plan(pay('s1', 'Ana', 10), note('n1', 's1'), pay('s2', 'Bo', 10), note('n2', 's2'));
  const after = plan(pay('s1', 'Bo', 20), note('n1', 's1'));
  expect(told(before, after)).toEqual(['removed s1 -', 'removed n1 -', 'changed s2 s1', 'kept n2 n1']);
});

test('a finished step is never changed or removed', () => {
  const put = (id, n) => step(id, 'put', { n });
  const [before, after] = [plan(put('a', 1), put('b', 2), put('c', 3)), plan(put('x', 1), put('y', 4), put('z', 5))];
  expect(told(before, after, ['a', 'b'])).toEqual(['kept a x', 'changed c y', 'added - z']);
});
