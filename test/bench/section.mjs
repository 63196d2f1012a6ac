// Measures one section for main.mjs, in a process that no other section has warmed or swollen.
import { judged } from './figures.mjs';

const { title, method, measure } = await import(`./sections/${process.argv[2]}.mjs`);
const { figures = [], ...rest } = await measure(JSON.parse(process.argv[3]));
process.send({ title, method: method.replaceAll('\n', ' '), figures: figures.map(judged), ...rest }, () =>
  process.exit(0),
);
