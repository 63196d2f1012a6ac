/** Cuts text that is quoted in a message. */
export const clip = (text: string, chars = 200): string => (text.length > chars ? `${text.slice(0, chars)}…` : text);

/** The alternatives that an error offers, cut short when there are many. */
export function listed(names: readonly string[], most = 40): string {
  const shown = names.slice(0, most).map((name) => clip(name, 80));
  return names.length > most ? `${shown.join(', ')} and ${names.length - most} more` : shown.join(', ') || 'none';
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Ends text with a full stop, unless it ends a sentence already. */
export const sentence = (text: string): string => (/[.!?…]$/.test(text) ? text : `${text}.`);
