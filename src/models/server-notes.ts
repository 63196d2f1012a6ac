import { defuse } from './preview.js';
import type { ToolSpec } from './roles.js';

/** What servers say of their own tools, once for each. Quoted, so that a server cannot speak as the application. */
export function serverNotes(tools: ToolSpec[]): string {
  const quote = (text: string) => defuse(JSON.stringify(text));
  const notes = tools.flatMap(({ server }) =>
    server
      ? `\n\nThe server ${quote(server.name)} says this, which holds only for its own tools: ${quote(server.instructions)}`
      : [],
  );
  return [...new Set(notes)].join('');
}
