import { PlanchartError } from '../../machines/errors.js';
import { isObject } from '../../machines/json.js';
import { listed } from '../../machines/text.js';

/** Refuses an override that would silently apply to nothing: it may be the one that makes a tool need approval. */
export function checkOverrides(overrides: unknown, names: string[]): void {
  const refuse = (message: string) => new PlanchartError('invalid-options', message);
  if (!isObject(overrides)) throw refuse('"overrides" must be an object with a tool\'s name for each key.');
  for (const [name, override] of Object.entries(overrides)) {
    if (!names.includes(name)) {
      const near = names.filter((known) => known.toLowerCase().includes(name.toLowerCase()));
      const choices = listed(near.length > 0 ? near : names);
      throw refuse(`"overrides" names "${name}", which is not a tool. Use one of: ${choices}.`);
    }
    if (override !== false && !isObject(override)) {
      throw refuse(`overrides.${name} must be an object such as { risk: 'high' }, or false to leave the tool out.`);
    }
  }
}
