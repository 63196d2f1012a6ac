// Scripts made at random, which use what real replies do: closures, mutation, Map, patterns, loops, try and Promise.all.
import fc from 'fast-check';

const small = fc.integer({ min: 0, max: 5 });
const variable = fc.constantFrom('a', 'b', 'c');

/** Fills a template with what its arbitraries give. */
const code = (texts, ...parts) => fc.tuple(...parts).map((values) => String.raw({ raw: texts }, ...values));

const { body } = fc.letrec((tie) => {
  const [number, test, statement, block] = ['number', 'test', 'statement', 'body'].map(tie);
  const changer = fc.constantFrom('put', 'pay', 'pay');
  return {
    number: fc.oneof(
      { maxDepth: 2, withCrossShrink: true },
      variable,
      small.map(String),
      code`(${number} ${fc.constantFrom('+', '*', '-')} ${number}) % 7`,
      code`(${test} ? ${number} : ${number})`,
      code`(await get({ n: ${number} })).n`,
      code`(await ${changer}({ n: ${number} })).n`,
      code`(await get({ n: ${number} })).rows.filter(({ n }) => n >= ${variable}).length`,
      code`(seen.get(${number}) ?? 1)`,
      code`next()`,
      code`[...String(${number} * 101).matchAll(/[0-3]/g)].length`,
    ),
    test: fc.oneof(
      { maxDepth: 1 },
      code`${variable} ${fc.constantFrom('<', '===', '!=', '>=')} ${small}`,
      code`!(${number})`,
      code`(${test} ${fc.constantFrom('&&', '||')} ${number} > 2)`,
    ),
    statement: fc.oneof(
      { maxDepth: 2, withCrossShrink: true },
      code`${variable} = ${number};`,
      code`await ${changer}({ n: ${number}, more: [${variable}, 'x' + ${variable}] });`,
      code`${variable} = (await pay({ n: ${variable} })).n;`,
      code`seen.set(${number}, ${number});`,
      code`if (${test}) {\n${block}\n} else {\n${block}\n}`,
      code`if (${test}) ${fc.constantFrom('finish([a, b])', 'return [c]', 'throw new Error("own")')};`,
      code`for (const { n } of (await get({ n: ${number} })).rows) {\nb = n; if (${test}) ${fc.constantFrom('break', 'continue')};\n${statement}\n}`,
      code`for (let i = 0; i < 2; i++) ${statement}`,
      code`try {\n${block}\n} catch (e) {\nlog.push(e.message); ${statement}\n} finally { c++ }`,
      code`log.push(await Promise.all([a, b, ${small}].map((n) => get({ n }))));`,
      code`log.push((await Promise.allSettled([a, ${small}].map((n) => ${changer}({ n })))).map(({ status }) => status));`,
      code`await (async () => {\n${block}\n})();`,
    ),
    body: fc.array(statement, { minLength: 1, maxLength: 3 }).map((lines) => lines.join('\n')),
  };
});

export const programs = code`let a = ${small}, b = 1, c = 2
const seen = new Map(), log = []
const next = ((n) => () => n++)(0);
${body}
${body}
finish({ a, b, c, log, seen: [...seen] })`;

/** Tools whose outputs depend on the changes so far. A change of 3 is refused. */
export function provider(refusal) {
  const changes = [];
  const change = (tool) => (input) => {
    if (input.n === 3) throw refusal('Not three');
    return { n: changes.push([tool, JSON.parse(JSON.stringify(input))]) % 5 };
  };
  const get = ({ n }) => ({ n: (n + changes.length) % 6, rows: [n, changes.length % 4].map((n) => ({ n })) });
  return { changes, get, put: change('put'), pay: change('pay') };
}
