// Text from users, models and tools, made fit to read.

/** Keeps lines and tabs, and marks other controls. Those that reorder text could make it read as what it is not. */
export const visible = (text: string): string =>
  text.replaceAll('\r\n', '\n').replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');

/** For messages, which often come with a terminal's colour codes. Never for an input, which must be shown as it is. */
export const readable = (text: string): string => visible(text).replace(/\ufffd\[[\d;]*m/g, '');

/** A script's own functions are in the journal as `$sleep`, `$derive` and `$undo`. */
export const toolName = (tool: string): string => tool.replace(/^\$(?=(sleep|derive|undo)$)/, '');

/** About what a step's card has room for. */
const nameChars = 16;

/** Shortens a long tool name by the words at its start that it shares with another, so that what differs is in view. */
export function shortName(name: string, all: Iterable<string>): string {
  if (name.length <= nameChars) return toolName(name);
  const others = [...all].filter((other) => other !== name);
  const starts = Array.from(name.matchAll(/(?<=[_./-])[^_./-]|(?<=[a-z\d])[A-Z]/g), ({ index }) => index);
  const shared = starts.filter((start) => others.some((other) => other.startsWith(name.slice(0, start))));
  const cut = shared.find((start) => name.length - start < nameChars) ?? shared.at(-1);
  return cut ? `…${name.slice(cut)}` : name;
}
