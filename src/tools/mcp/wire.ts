// Messages as text. The client's own reading would round long numbers, and refuse a reply with a null in it.
import { randomUUID } from 'node:crypto';
import { isObject, type Json, setOwn } from '../../../machines/json.js';
import { parseJson } from '../parse-json.js';

/** Where a null is a value, and not a field that the server's language could not leave out. */
const holdsData = /^(structuredContent|data|const|default|enum|examples)$/;

function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  const kept = {};
  for (const [key, item] of Object.entries(value)) {
    if (item !== null || key === 'const') setOwn(kept, key, holdsData.test(key) ? item : withoutNulls(item));
  }
  return kept;
}

const structuredOf = (message: Json) =>
  isObject(message) && isObject(message.result) ? message.result.structuredContent : undefined;

/** Parses a message, with every digit of its structured content. Throws a `SyntaxError` if it is not JSON. */
export function readMessage(text: string): Json {
  const parsed: Json = JSON.parse(text);
  if (!isObject(parsed) || !parsed.jsonrpc) return parsed;
  const message = withoutNulls(parsed);
  // Only there: the protocol's own numbers, such as a priority, must stay numbers.
  if (isObject(message) && isObject(message.result) && structuredOf(message) !== undefined) {
    message.result.structuredContent = structuredOf(parseJson(text)) ?? null;
  }
  return message;
}

// The client stringifies messages by itself, and Node 20 has no `JSON.rawJSON`. No text from outside can hold this mark.
const mark = randomUUID();
const marked = new RegExp(`"${mark}([^"]+)"`, 'g');

/** Stands for a number in a message, until `withBareNumbers` writes its digits. */
export const bareNumber = (digits: string): string => mark + digits;

export const withBareNumbers = (text: string): string => text.replace(marked, '$1');
