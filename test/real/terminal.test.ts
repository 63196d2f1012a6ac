// tmux is the terminal: a real pseudo-terminal, whose screen can be read as a person would see it.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { from, step } from '../agent/kit.js';
import { bin, eventually, filesystemServer, workspace } from '../cli/kit.js';
import { answerReply, chatServer, chunk, events, planReply } from '../models/chat-server.js';

function terminal({ top, folder, env }, args, columns = 100, rows = 30) {
  const options = { env: { ...env, LANG: 'C.UTF-8' }, cwd: folder, encoding: 'utf8' };
  const tmux = (...words) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', join(top, 'tmux'), ...words], options);
  const shell = ['sh', '-c', 'trap : INT; "$@"; echo "exit $?"; read _', 'sh'];
  tmux('new-session', '-d', '-x', `${columns}`, '-y', `${rows}`, ...shell, process.execPath, bin, ...args);
  onTestFinished(() => void tmux('kill-session'));
  // With all that has scrolled off the top.
  const screen = () => tmux('capture-pane', '-p', '-J', '-S', '-').replace(/ +$/gm, '').trimEnd();
  return {
    screen,
    shows: (pattern) => eventually(screen).toMatch(pattern),
    press: (...keys) => tmux('send-keys', ...keys),
  };
}

test('the demo shows the scope and asks; Enter alone approves nothing; no frame of the live view is left behind', async () => {
  const { shows, press, screen } = terminal(workspace(), ['demo']);
  await shows(/\{"amountEur":570\}[\s\S]*\[l\]ater:$/);
  press('Enter');
  await shows(/\[l\]ater:\nApprove\?.*:$/);
  press('y', 'Enter');
  await shows(/✗ hotel bookHotel \(failed, 3 attempts\).*\n✓ stay .*\n✓ payment .*\nRun \w+ is done[\s\S]*exit 0$/);
  expect(screen()).not.toMatch(/executing ·|planning ·/);
  expect(screen().match(/✓ flights/g)).toHaveLength(1);
});

test('a question, feedback and a doubt are answered at their prompts', async () => {
  const space = workspace();
  const planner = `({ answers: [a], replans: [r] }) => !a ? { question: 'Whom?' } : { steps: [{ id: 'a', tool: r ? 'lose' : 'pay', args: { to: a.text, note: r?.message ?? '' } }], answer: { $from: 'a/id' } }`;
  const { shows, press } = terminal(space, space.withPlanner(planner));
  for (const [prompt, typed] of [
    [/Whom\?\nYour answer.*:$/, 'Zoë'],
    [/\[l\]ater:$/, 'f'],
    [/What should change\?$/, 'slowly'],
    [/Did it happen\?.*:$/, 'yes'],
    [/as JSON.*:$/, 'B12'],
    [/must be JSON.*\nIts output.*:$/, '{"id":"B12"}'],
  ]) {
    await shows(prompt);
    press(typed, 'Enter');
  }
  await shows(/\nB12\nexit 0$/);
  expect(space.calls()).toEqual(['lose {"to":"Zoë","note":"slowly"}']);
});

test('a long approval is paged through, and calls are skipped and pending ones included, at the prompt', async () => {
  const space = workspace();
  const pays = Array.from({ length: 30 }, (_, at) => step(`p${at + 1}`, 'pay', { amount: at + 1 }));
  const args = space.planned(...pays, step('last', 'pay', { ref: from('p1') }));
  const { shows, press } = terminal(space, args, 120, 20);
  for (const [prompt, typed] of [
    [/\[p\]age through, \[l\]ater:$/, 'p'],
    [/p17 .*\nPage 1 of 3.*:$/, 'q'],
    [/\[l\]ater:$/, 's'],
    [/Skip which calls.*\?$/, '2-99'],
    [/from 1 to 31.*\nSkip which.*$/, '2-29'],
    [/leaves 3 calls.\n +3 × pay, in all: amount 31.*\nApprove, skipping 28 calls\?.*:$/, 'a'],
  ]) {
    await shows(prompt);
    press(typed, 'Enter');
  }
  await shows(/exit 0$/);
  expect(space.calls()).toEqual(['pay {"amount":1}', 'pay {"amount":30}', 'pay {"ref":"paid"}']);
});

test('a halted run asks even with --yes, and is continued with feedback and then undone, at the prompt', async () => {
  const space = workspace();
  const planner = `({ steps, answers: [a] }) => steps.length ? { impossible: 'Stuck: ' + a?.text } : { steps: [{ id: 'a', tool: 'book' }] }`;
  const { shows, press } = terminal(space, [...space.withPlanner(planner), '--yes']);
  for (const [prompt, typed] of [
    [/a +book +yes +yes[\s\S]*What now\? \[c\]ontinue, \[k\]eep, \[u\]ndo, \[l\]ater:$/, 'c'],
    [/tell the planner.*\?$/, 'try harder'],
    [/halted \(impossible\): Stuck: try harder[\s\S]*\[l\]ater:$/, 'undo'],
  ]) {
    await shows(prompt);
    press(typed, 'Enter');
  }
  await shows(/exit 1$/);
  expect(space.calls()).toEqual(['book {}', 'unbook']);
});

test('a script is edited at the prompt; its loop is one bar, and its sleep is shown as one', async () => {
  const space = workspace();
  space.env.EDITOR = 'sed -i s/400/40/';
  const script = `for (let amount = 1; amount <= 400; amount++) {
  await pay({ amount })
  if (amount === 10) await wait({}, { risk: 'high' })
}
await sleep(3 * 3_600_000)`;
  const { shows, press, screen } = terminal(space, space.scripted(script));
  await shows(/400 × pay[\s\S]*\[e\]dit.*:$/);
  press('e', 'Enter');
  await shows(/ 40 × pay[\s\S]*\[l\]ater:$/);
  press('y', 'Enter');
  await shows(/pay █{5}░{15} 10\/40\n. \S+ wait\n/);
  space.write('go', '');
  await shows(/✓ pay █{20} 40\/40\n.*\n. sleep \(3\.0 h left\)\n. sleeping/);
  press('C-c');
  await shows(/is paused[\s\S]*exit 3$/);
  expect(screen().match(/█+/g)).toHaveLength(1);
});

test.each([['C-c'], ['C-d'], ['l', 'Enter']])('%s at a prompt leaves the run waiting', async (...keys) => {
  const space = workspace();
  const { shows, press } = terminal(space, space.planned(step('a', 'pay')));
  // With no model, feedback is not offered.
  await shows(/\[n\]o, \[l\]ater:$/);
  press(...keys);
  await shows(/is waiting.*\n {2}planchart approve r [\s\S]*exit 3$/);
  expect(space.calls()).toEqual([]);
});

test('a tall plan of wide characters stays within a small screen, and Ctrl-C pauses it', async () => {
  const space = workspace();
  const description = '東京へ行く👩‍👩‍👧\x1b[2J'.repeat(9);
  const steps = Array.from({ length: 60 }, (_, at) => step(`s${at}`, at === 30 ? 'wait' : 'book', {}, { description }));
  const { shows, press, screen } = terminal(space, space.planned(...steps), 44, 10);
  await shows(/30\/60 steps · [1-9]/);
  expect(
    screen()
      .match(/^. s\d+/gmu)
      .map((line) => line.slice(2)),
  ).toEqual([27, 28, 29, 30, 31, 32, 33].map((n) => `s${n}`));
  press('C-c');
  await shows(/is paused[\s\S]*planchart resume r\nexit 3$/);
  expect(screen()).not.toContain('steps ·');
  expect(screen().match(/ s29 /g)).toHaveLength(1);
});

/** A reply that the test writes piece by piece. `end` takes the reason that it finishes for. */
function slowReply() {
  const pieces = new PassThrough({ objectMode: true });
  return {
    reply: events(pieces),
    write: (content) => pieces.write(chunk({ content })),
    end(reason) {
      pieces.write(chunk({}, reason));
      pieces.end('data: [DONE]\n\n');
    },
  };
}

test('an answer appears as it is written, as text; a withdrawn draft leaves no trace, even one taller than the screen', async () => {
  const [cut, whole] = [slowReply(), slowReply()];
  const { baseURL } = await chatServer([cut.reply, whole.reply]);
  const { shows, screen } = terminal(workspace(), ['run', 'Go', '--model', 'm', '--base-url', baseURL], 60, 12);
  cut.write('<answer>Wrong \x1b');
  await shows(/Wrong \ufffd\n. writing the answer/);
  cut.write(`[2J${'\nWrong 東京\t'.repeat(40)}${'Wrong and long '.repeat(30)}end`);
  await shows(/end\n. writing the answer/);
  cut.end('length');
  await eventually(screen).not.toContain('Wrong');
  whole.write('<answer>Right \x1b]0;');
  await shows(/Right \ufffd\]0;\n. writing/);
  whole.write('title\x07 now</answer>');
  whole.end('stop');
  await shows(/is done.*\nRight \ufffd\]0;title\ufffd now\nexit 0$/);
  expect(screen().match(/Right|Wrong|started: Go/g)).toEqual(['started: Go', 'Right']);
});

test('in a chat, keys typed ahead approve nothing, and Ctrl-C pauses a turn but spares the chat and its servers', async () => {
  const space = workspace();
  space.write('mcp.json', { mcpServers: { fs: { command: process.execPath, args: [filesystemServer, '.'] } } });
  const [plan, stalled, slow] = [slowReply(), slowReply(), slowReply()];
  const readBack = planReply(`finish((await fs_read_text_file({ path: 'a.txt' })).content)`);
  const model = await chatServer([plan.reply, stalled.reply, readBack, slow.reply, answerReply('Bye.')]);
  const args = ['chat', '--mcp', 'mcp.json', '--model', 'm', '--base-url', model.baseURL];
  const { shows, press, screen } = terminal(space, args);
  await shows(/New thread.*\n\n>$/);
  press('Write it', 'Enter');
  await shows(/planning ·/);
  press('yes', 'Enter');
  const typedAt = screen();
  await eventually(screen).not.toBe(typedAt);
  plan.write(planReply(`await fs_write_file({ path: 'a.txt', content: 'hello' })`, `finish('Written.')`));
  plan.end('stop');
  await shows(/\[l\]ater:$/);
  expect(space.read('a.txt')).toBe('');
  press('y', 'Enter');
  await shows(/\nWritten\.\n\n>$/);

  press('Read it', 'Enter');
  stalled.write('<answer>Hmm');
  await shows(/Hmm/);
  press('C-c');
  await shows(/last turn is paused.*\n\n>$/);
  expect(screen()).not.toContain('Hmm');
  press('/steer use the file', 'Enter');
  await shows(/\nhello\n\n>$/);
  expect(model.requests[2].prompt).toMatch(/Written\.[\s\S]*use the file/);

  press('One\rmessage\r');
  slow.write('<answer>Sure');
  await shows(/Sure/);
  press('Thanks', 'Enter');
  slow.write('.</answer>');
  slow.end('stop');
  await shows(/> Thanks\n[\s\S]*Bye\.\n\n>$/);
  expect(model.requests[3].prompt).toContain('One\nmessage');
  press('C-c');
  await shows(/Ctrl-C again, or Ctrl-D\.\n\n>$/);
  press('C-d');
  await shows(/planchart chat --thread \w+\nexit 0$/);
});

test('a chat is rejoined at its waiting turn, which asks nothing of a result, and is cancelled', async () => {
  const space = workspace();
  const planner = `() => (${JSON.stringify({ steps: [step('a', 'book'), step('b', 'hook')] })})`;
  await space.cli(...space.withPlanner(planner), '--thread', 't');
  const { shows, press } = terminal(space, ['chat', '--thread', 't']);
  await shows(/Back in thread t.*\n\n> Go\n\nThe last turn is waiting.*\n\n>$/);
  press('/resume', 'Enter');
  await shows(/planchart deliver r [\s\S]*\n>$/);
  press('/cancel', 'Enter');
  await shows(/aborted \(cancelled\)[\s\S]*\n>$/);
  expect(space.calls()).toEqual(['book {}', 'hook {}', 'unbook']);
  press('/exit', 'Enter');
  await shows(/exit 0$/);
});
