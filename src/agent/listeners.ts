import { plainText } from '../../machines/text.js';
import { failureOf } from '../tools/faults.js';

export const warn = (message: string): void => console.warn(`planchart: ${plainText(message)}`);

/** Wraps a callback that only watches a run, so that its failure is reported, once, and breaks nothing. */
export function harmless<Args extends unknown[]>(name: string, listener: (...args: Args) => unknown) {
  let warned = false;
  const complain = (error: unknown) => {
    if (!warned) warn(`${name} threw, and the run went on: ${failureOf(error).message}`);
    warned = true;
  };
  return (...args: Args): void => {
    try {
      const result = listener(...args);
      if (result instanceof Promise) result.catch(complain);
    } catch (error) {
      complain(error);
    }
  };
}
