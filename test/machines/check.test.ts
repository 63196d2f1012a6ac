import fc from 'fast-check';
import { expect, test } from 'vitest';
import { defaultPolicy } from '../../machines/run/policy.js';
import { reviewDraft } from '../../machines/run/review.js';
import { emptyRun } from '../../machines/run/state.js';
import { awkward, json, prototypes, seeded } from './inputs.js';

const facts = { risk: 'low', concurrent: false, reconcilable: false, undoable: false, inner: false };
const tools = {
  read: { ...facts, effect: 'read' },
  write: { ...facts, effect: 'write' },
  post: { ...facts, effect: 'write', concurrent: true },
};

function review(decision) {
  const checking = reviewDraft({ decision }, emptyRun, { ...defaultPolicy, tools, canDerive: true }, false);
  let turn = checking.next();
  while (!turn.done) turn = checking.next({ value: turn.value.args });
  return turn.value;
}

const roughStep = fc.record(
  {
    id: awkward,
    tool: fc.oneof({ weight: 5, arbitrary: fc.constantFrom('read', 'write') }, awkward),
    args: fc.dictionary(awkward, json, { maxKeys: 2 }),
    dependsOn: fc.array(awkward, { maxLength: 1 }),
  },
  { requiredKeys: ['id', 'tool'] },
);
const roughPlan = fc.record(
  { steps: fc.array(roughStep, { maxLength: 3 }), answer: json, undo: fc.array(awkward, { maxLength: 1 }) },
  { requiredKeys: ['steps'] },
);

test('any decision is accepted or given its problems, and neither it nor a prototype is changed', () => {
  const before = prototypes();
  const verdicts = new Set();
  const decisions = fc.oneof(json, roughPlan, fc.record({ steps: fc.array(json) }));
  fc.assert(
    fc.property(decisions, (decision) => {
      const text = JSON.stringify(decision);
      const parsed = JSON.parse(text);
      const result = review(parsed);
      verdicts.add(Object.keys(result).join());
      if (result.problems) expect(result.problems[0]).toMatch(/\w/);
      expect(JSON.stringify(parsed)).toBe(text);
    }),
    seeded(4000),
  );
  expect(verdicts).toEqual(new Set(['plan', 'problems']));
  expect(prototypes()).toEqual(before);
});

const ids = ['a', 'b', 'c', '__proto__', 'constructor', 'a.2'];
const ways = {
  dependsOn: (needs) => ({ dependsOn: needs }),
  $from: (needs) => ({ args: { list: needs.map((id) => ({ deep: { $from: `${id}/x` } })) } }),
  $template: (needs) => ({ args: { text: { $template: needs.map((id) => `{{ ${id} }}`).join() } } }),
};
const node = fc.record({
  tool: fc.constantFrom(...Object.keys(tools)),
  needs: fc.oneof(fc.constant([]), fc.subarray(ids, { maxLength: 2 })),
  way: fc.constantFrom(...Object.keys(ways)),
});

/** All that can be reached from `start` in one step or more. */
function reached(start, next) {
  const found = new Set(next(start));
  for (const one of found) for (const other of next(one)) found.add(other);
  return found;
}

test('a plan is accepted just when it has no cycle, and then each step comes after all that it must', () => {
  const verdicts = new Set();
  fc.assert(
    fc.property(fc.array(node, { minLength: ids.length, maxLength: ids.length }), (nodes) => {
      const needsOf = (id) => nodes[ids.indexOf(id)].needs;
      const { plan, problems } = review({
        steps: nodes.map(({ tool, needs, way }, index) => ({ id: ids[index], tool, ...ways[way](needs) })),
      });
      const hasCycle = ids.some((id) => reached(id, needsOf).has(id));
      verdicts.add(hasCycle);
      if (hasCycle) return void expect(problems.join()).toMatch(/cycle|itself/);

      const order = plan.steps.map(({ id }) => id);
      const isBefore = (one, other) => order.indexOf(one) < order.indexOf(other);
      expect(order.toSorted()).toEqual(ids.toSorted());
      for (const [index, id] of ids.entries()) {
        expect(needsOf(id).filter((need) => !isBefore(need, id))).toEqual([]);
        // A step moves only to get behind one that it needs.
        const stays = [...reached(id, needsOf)].every((need) => ids.indexOf(need) < index);
        if (stays) expect(ids.slice(index + 1).filter((later) => isBefore(later, id))).toEqual([]);
      }
    }),
    seeded(1500),
  );
  expect(verdicts.size).toBe(2);
});

const shapes = {
  'a chain listed backwards': (i, n) => (i + 1 < n ? { args: { x: { $from: `s${i + 1}` } } } : {}),
  'a first step that needs all the others': (i, n) =>
    i ? {} : { dependsOn: Array.from({ length: n - 1 }, (_, other) => `s${other + 1}`) },
  'one long cycle': (i, n) => ({ dependsOn: [`s${(i + 1) % n}`] }),
};

/** How often the check reads a step's id or tool. */
function workOf(shape, length) {
  let work = 0;
  const counted = (value) => ({ enumerable: true, get: () => ++work && value });
  const steps = Array.from({ length }, (_, i) =>
    Object.defineProperties(shape(i, length), { id: counted(`s${i}`), tool: counted(i % 100 ? 'read' : 'write') }),
  );
  const { plan, problems } = review({ steps });
  return { work, size: plan?.steps.length, problems };
}

test.each(Object.keys(shapes))('the work on %s of 100,000 steps is a hundred times that on 1,000', (name) => {
  const [small, large] = [workOf(shapes[name], 1000), workOf(shapes[name], 100_000)];
  expect(large.size ?? large.problems).toEqual(name.includes('cycle') ? [expect.stringMatching(/cycle/)] : 100_000);
  expect(large.work / small.work).toBeLessThan(105);
});
