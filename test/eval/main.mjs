import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { program } from 'commander';
import { table } from '../bench/figures.mjs';
import { largeCatalogue } from './catalogue.mjs';
import * as planbench from './planbench.mjs';
import * as plans from './plans.mjs';
import { fileOf, readRecords } from './records.mjs';
import { rawReply, toolArguments } from './values.mjs';

/** Each makes one or more cases of a record: `{ id, disputed?, check }`. `check` throws, or may name what it saw. */
const checks = [
  ['planbench-blocksworld', 'recorded plans get their verdict', planbench.recordedPlans],
  ['planbench-blocksworld', 'optimal plans reach the goal', planbench.optimalPlan],
  ['planbench-logistics', 'recorded plans get their verdict', planbench.recordedPlans],
  ['planbench-logistics', 'optimal plans reach the goal', planbench.optimalPlan],
  ['planbench-surprise', 'the published replan recovers', planbench.publishedReplan],
  ['planbench-surprise', 'recorded replans get their verdict', planbench.recordedReplan],
  ['planbench-surprise', 'carrying on fails at the step given', planbench.ignoredSurprise],
  ['planbench-replan', 'recorded rounds replay', planbench.recordedRounds],
  ['gsm8k-chains', 'chains reach their answer', plans.arithmetic],
  ['taskbench-model-plans', 'plans are accepted or refused', plans.modelPlan],
  ['nestful', 'plans are accepted or refused', plans.nestedCalls],
  ['bfcl-schemas', 'arguments are judged rightly', toolArguments],
  ['raw-json-replies', 'replies are parsed', rawReply],
  ['wfinstances', 'within 1.05x the critical path', plans.unlimitedWorkflow],
  ['wfinstances', '8 slots keep within their bounds', plans.limitedWorkflow],
  ['github-mcp-tools.json', 'the needed tool is described', largeCatalogue],
];

program
  .name('npm run eval --')
  .description('Drives public data through the public API, and fails on any miss. See docs/evaluation.md.')
  .argument('<folder>', 'the folder of .jsonl files')
  .argument('[set]', 'only the data sets whose name holds this text', '')
  .showHelpAfterError()
  .parse();

const [folder, only] = program.processedArgs;
const chosen = checks.filter(([set]) => set.includes(only));
const setsOf = (some) => [...new Set(some.map(([set]) => fileOf(set)))];
if (chosen.length === 0) program.error(`No data set is named like "${only}". They are: ${setsOf(checks).join(', ')}.`);
const absent = setsOf(chosen).filter((file) => !existsSync(join(folder, file)));
if (absent.length) program.error(`The folder ${folder} lacks: ${absent.join(', ')}.`);

const found = { Disputed: [], Missed: [] };
const rows = [];
for (const [set, name, casesOf] of chosen) {
  const cases = readRecords(folder, set).flatMap((record) => casesOf(record, folder));
  const row = { 'Data set': set, Check: name, Cases: cases.length, Right: 0, Disputed: 0, Missed: 0 };
  const seen = new Map();
  for (const { id, disputed, check } of cases) {
    try {
      const kind = await check();
      if (kind) seen.set(kind, (seen.get(kind) ?? 0) + 1);
      row.Right++;
    } catch (error) {
      const column = disputed ? 'Disputed' : 'Missed';
      row[column]++;
      found[column].push(`- ${id} (${name}): ${error.message.replace(/[\s\p{Cc}]+/gu, ' ').slice(0, 400)}`);
    }
  }
  const kinds = [...seen].toSorted((a, b) => b[1] - a[1]).map(([kind, count]) => `${count} ${kind}`);
  rows.push({ ...row, Seen: kinds.join(', ') });
}

console.log(`${table(rows)}\n`);
if (found.Disputed.length) console.log(`Differing where the data marks a dispute:\n${found.Disputed.join('\n')}\n`);
if (found.Missed.length) {
  console.log(`${found.Missed.length} missed. The first:\n${found.Missed.slice(0, 30).join('\n')}`);
  process.exitCode = 1;
} else console.log('Nothing was missed.');
