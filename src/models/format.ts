import { type Complaint, isOverflow } from './failure.js';

/** The ways to ask for JSON, best first. No one of them works on every server. */
export const formats = ['json_schema', 'json_object', 'prompt'] as const;
export type Format = (typeof formats)[number];

const formatWords = /response.?(format|mime)|json.?(object|mode)|structured.output|schema|grammar/i;

/** Whether the server turned the request down, at no cost, over something that `words` names. */
export const objectsTo = (words: RegExp, complaint: Complaint): boolean =>
  (complaint.status === 400 || complaint.status === 422) && !isOverflow(complaint) && words.test(complaint.words);

/** Sends in the best format that the server takes, and remembers it. A format that the user `chose` is kept to. */
export function negotiator(chose: Format | undefined, complaintOf: (error: unknown) => Complaint) {
  let worked: Format = chose ?? 'json_schema';
  return async function negotiate<Reply>(
    send: (format: Format) => PromiseLike<Reply>,
    format = worked,
  ): Promise<Reply> {
    try {
      const reply = await send(format);
      worked = format;
      return reply;
    } catch (error) {
      const next = chose ? undefined : formats[formats.indexOf(format) + 1];
      if (!next || !objectsTo(formatWords, complaintOf(error))) throw error;
      return negotiate(send, next);
    }
  };
}
