// A large catalogue: GitHub's MCP tools, as if three accounts were connected.
import assert from 'node:assert/strict';
import { createAgent, defineTool } from 'planchart';
import { tokensOf } from '../bench/model/meter.mjs';

/** Model-labelled: a goal, the tool that it needs, and words that a planner might look that tool up by. */
export const goals = [
  ['Open a bug in acme/web saying that the login page is blank on Safari.', 'create_issue', 'open a new issue'],
  ['Merge PR 412 in acme/api with a squash.', 'merge_pull_request', 'merge a pull request'],
  ['Why did the last CI run on main fail? Show me the logs.', 'get_job_logs', 'logs of failed jobs'],
  ['What does the README of acme/web say about deployment?', 'get_file_contents', 'read a file'],
  ['Make a branch called hotfix-9 from main in acme/api.', 'create_branch', 'new branch'],
  ['Which version did acme/cli release most recently?', 'get_latest_release', 'latest release'],
  ['Do we have any open Dependabot alerts in acme/web?', 'list_dependabot_alerts', 'dependabot alerts'],
  ['Find every place in our org where the code calls legacyAuth().', 'search_code', 'search code'],
  ['Comment on issue 88 that the fix ships on Friday.', 'add_issue_comment', 'comment on an issue'],
  ['Fork octo/tools into my account.', 'fork_repository', 'fork'],
  ['Clear my notifications; I have read them all.', 'mark_all_notifications_read', 'mark notifications read'],
  ['Who is on the platform team at acme?', 'get_team_members', 'members of a team'],
  ['Ask Ana and Bo to review pull request 51.', 'request_pull_request_reviewers', 'request reviewers'],
  ['Share this snippet as a secret gist: print("hi")', 'create_gist', 'create a gist'],
  ['Who last changed line 40 of src/app.ts?', 'get_file_blame', 'blame'],
  ['Rerun the failed jobs of workflow run 9913.', 'actions_run_trigger', 'rerun a workflow'],
  ['Summarise the commits that landed on main this week.', 'list_commits', 'list commits'],
  [
    'Propose merging feature/dark-mode into main, as a draft pull request.',
    'create_pull_request',
    'open a pull request',
  ],
  ['Remove the file config/old.yml from the develop branch.', 'delete_file', 'delete a file'],
  ['Has anyone leaked a secret or token in acme/api?', 'list_secret_scanning_alerts', 'secret scanning'],
  ['Assign issue 12 to Dara.', 'update_issue_assignees', 'assign an issue'],
  ['Close issue 301 as not planned.', 'update_issue_state', 'close an issue'],
  ['Find popular Rust repositories about terminal UIs.', 'search_repositories', 'search repositories'],
  ['Show me the diff of pull request 77.', 'pull_request_read', 'diff of a pull request'],
  ['What are people saying in discussion 15 of acme/docs?', 'get_discussion_comments', 'discussion comments'],
  ['Add a red label named "urgent" to acme/web.', 'label_write', 'create a label'],
  ['Which account am I logged in as?', 'get_me', 'authenticated user'],
  ['Bring the branch of PR 23 up to date with its base.', 'update_pull_request_branch', 'update a pull request branch'],
  ['Commit these three files to docs-update in one go.', 'push_files', 'push several files'],
  ['Stop watching acme/legacy; it is too noisy.', 'manage_repository_notification_subscription', 'watch a repository'],
];

const accounts = ['work', 'home', 'oss'];
const mostTokens = 12_000;
const leastDescribed = 27;

/** The prompts of a run whose model looks `query` up, and then answers. */
async function promptsOf(tools, goal, query) {
  const replies = [`<plan>return await describeTools(${JSON.stringify(query)})</plan>`, '<answer>Found.</answer>'];
  const requests = [];
  const generate = (request) => ({ text: replies[requests.push(request) - 1] });
  const run = await createAgent({ model: { name: 'scripted', generate }, tools }).run(goal);
  assert.equal(run.answer, 'Found.');
  return { first: `${requests[0].system}\n\n${requests[0].prompt}`, found: requests[1].messages.at(-1).content };
}

export function largeCatalogue(published) {
  const tools = Object.fromEntries(
    published.flatMap(({ name, description, inputSchema: input, annotations }) => {
      const effect = annotations?.readOnlyHint ? 'read' : 'write';
      return accounts.map((account) => [
        `${account}_${name}`,
        defineTool({ description, input, effect, execute() {} }),
      ]);
    }),
  );
  const hasCall = (text, name) => accounts.some((account) => text.includes(`${account}_${name}(`));

  async function check() {
    const sizes = [];
    const missed = [];
    let foundByWords = 0;
    for (const [goal, name, query] of goals) {
      const { first, found } = await promptsOf(tools, goal, query);
      const { description } = published.find((tool) => tool.name === name);
      sizes.push(tokensOf(first));
      if (!hasCall(first, name) || !first.includes(description.trim())) missed.push(name);
      assert.ok(first.includes(`work_${name}`), `${name} is not listed`);
      if (hasCall(found, name)) foundByWords++;
      else assert.ok(hasCall((await promptsOf(tools, goal, `work_${name}`)).found, name), `${name} cannot be found`);
    }
    const [described, largest] = [goals.length - missed.length, Math.max(...sizes)];
    assert.ok(largest < mostTokens, `A first prompt has ${largest} tokens`);
    assert.ok(described >= leastDescribed, `Not described: ${missed.join(', ')}`);
    return `catalogue of ${Object.keys(tools).length}: ${described} of ${goals.length} described, ${foundByWords} found by words, in at most ${largest} tokens`;
  }
  return [{ id: 'github', check }];
}
