// Loaded only for a catalogue that is too large to describe in full, or a script that looks a tool up.
import MiniSearch from 'minisearch';
import { stemmer } from 'stemmer';
import type { Json } from '../../machines/json.js';
import type { ToolSpec } from './roles.js';

const commonWords = new Set(
  `a about all an and any are as at be been by can could did do does for from has have how i if in is it its me my of on
  or our please s should so than that the their them then there they this to us was we were what when which who will
  with would you your`.split(/\s+/),
);

/** Splits `listOrders` and `list_orders` alike. Scripts without spaces are split by the platform's dictionary. */
function wordsOf(text: string): string[] {
  const spaced = text.replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2').replace(/[^\p{L}\p{M}\p{N}]+/gu, ' ');
  return [...segmenter.segment(spaced)].flatMap(({ segment, isWordLike }) => (isWordLike ? segment : []));
}

const segmenter = new Intl.Segmenter('en', { granularity: 'word' });

function termOf(word: string): string | null {
  const lower = word.toLowerCase();
  return commonWords.has(lower) ? null : stemmer(lower);
}

/** The names, descriptions and allowed values in a schema. */
function textIn(schema: Json): string {
  const found: string[] = [];
  JSON.stringify(schema, (key, value) => {
    if (key === 'properties' && value) found.push(...Object.keys(value));
    if (key === 'enum' || (key === 'description' && typeof value === 'string')) found.push(String(value));
    return value;
  });
  return found.join(' ');
}

/** Returns a search that ranks `tools` by how well they match a text, and leaves out those that do not. */
export function toolSearch(tools: ToolSpec[]): (text: string) => ToolSpec[] {
  const index = new MiniSearch({ fields: ['name', 'description', 'input'], tokenize: wordsOf, processTerm: termOf });
  index.addAll(tools.map(({ name, description, input }, id) => ({ id, name, description, input: textIn(input) })));
  const options = { boost: { name: 3, input: 0.4 }, prefix: (term: string) => term.length > 3 };
  return (text) => {
    // A goal may hold a whole document, and says what it wants at one end.
    const query = text.length > 4000 ? `${text.slice(0, 2000)} ${text.slice(-2000)}` : text;
    return index.search(query, options).map(({ id }) => tools[id] as ToolSpec);
  };
}
