// Single values: BFCL's arguments against their schemas, and JSON in models' raw replies.
import assert from 'node:assert/strict';
import { createAgent, defineTool, extractJson } from 'planchart';

/** The schema goes in as it was published, with Python's names for types. */
export const toolArguments = ({ id, tool, args, valid }) => ({
  id,
  async check() {
    const received = [];
    const execute = (input) => received.push(input);
    const tools = {
      [tool.name]: defineTool({ description: tool.description, input: tool.parameters, effect: 'read', execute }),
    };
    const planner = () => ({ steps: [{ id: 's1', tool: tool.name, args }], answer: 'done' });
    const { status, reason } = await createAgent({ tools, planner }).run(tool.description);
    assert.equal(reason?.code ?? status, valid ? 'done' : 'invalid-plan', reason?.message);
    assert.deepEqual(received, valid ? [args] : []);
    return valid ? 'accepted' : 'refused';
  },
});

export const rawReply = ({ id, text, json }) => ({
  id,
  check() {
    assert.deepEqual(extractJson(text).value, json ?? undefined);
    return json === null ? 'refused' : 'parsed';
  },
});
