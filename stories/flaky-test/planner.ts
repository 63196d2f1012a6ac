import { posix } from 'node:path';
import type { Decision, PlanRequest, Step } from 'planchart';

export interface TestReport {
  runs: number;
  failures: { seed: number; file: string; message: string }[];
}

/** A call that nobody waits for, and then a sleep that hopes it is over. */
const race = /^(?<call>(?<name>\w+)\(.*\);)\r?\nawait sleep\((?<ms>\d+)\);$/m;

/** Stands in for a model. It gives one step at a time, chosen by what the last one showed. */
export function flakyTestPlanner({ steps }: PlanRequest): Decision {
  const next = (tool: string, args: Step['args'], analysis: string): Decision => ({
    analysis,
    steps: [{ id: `s${steps.length + 1}`, tool, args }],
  });
  const textOf = (path: string) =>
    steps.find(({ tool, input }) => tool === 'readFile' && (input as { path: string }).path === path)?.output as
      | string
      | undefined;

  const last = steps.at(-1);
  if (!last) return next('runTests', {}, 'See the test fail first.');
  if (last.status !== 'succeeded') return { impossible: `${last.tool} failed: ${last.errors.at(-1)?.message}` };
  if (last.tool === 'editFile') return next('runTests', {}, 'See whether that was the cause.');

  const reports = steps.filter(({ tool }) => tool === 'runTests').map(({ output }) => output as unknown as TestReport);
  const [before, after] = reports as [TestReport, TestReport?];
  const [failure] = before.failures;
  if (!failure) return { steps: [], answer: `The test passed all ${before.runs} runs, so nothing was changed.` };
  const rate = `${before.failures.length} of ${before.runs} runs`;

  const test = textOf(failure.file);
  if (test === undefined) return next('readFile', { path: failure.file }, `It failed ${rate}: ${failure.message}.`);
  const found = race.exec(test);
  const { call, name, ms } = found?.groups ?? {};
  const source = name && new RegExp(`import \\{[^}]*\\b${name}\\b[^}]*\\} from '(.+)'`).exec(test)?.[1];
  if (!found || !source) return { impossible: `These rules see no race in ${failure.file}.` };

  const path = posix.join(posix.dirname(failure.file), source);
  const module = textOf(path);
  const cause = `sleeps for ${ms} ms instead of waiting for ${name}()`;
  if (module === undefined) return next('readFile', { path }, `The test ${cause}. Is that asynchronous?`);
  if (!module.includes(`async function ${name}`)) return { impossible: `${name}() is not asynchronous.` };
  if (!after) {
    const edit = { path: failure.file, find: found[0], replace: `await ${call}` };
    return next('editFile', edit, `${name}() is asynchronous, so the test must await it.`);
  }
  if (after.failures.length) return { impossible: `Awaiting ${name}() did not help: ${after.failures[0]?.message}` };
  return {
    steps: [],
    answer: `${failure.file} failed ${rate}: it ${cause}. It now awaits the call, and passes all ${after.runs}.`,
  };
}
