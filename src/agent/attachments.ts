import { isObject } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import type { Attachment } from '../../machines/run/events.js';
import { invalid } from '../option-rules.js';
import { toJson } from '../tools/to-json.js';

const shape =
  'a list of { mediaType, data } or { mediaType, url }, where data is bytes or base64, and filename may be added';

function attachmentOf(given: unknown, index: number): Attachment {
  const refuse = (problem: string) => invalid('"attachments"', `number ${index + 1} ${problem}. Give ${shape}.`);
  if (!isObject(given)) throw refuse('is no object');
  const {
    mediaType: type,
    data,
    url = data instanceof URL ? data : undefined,
    filename,
    ...rest
  } = given as Record<string, unknown>;
  const [stray] = Object.keys(rest);
  if (stray !== undefined) throw refuse(`has a field "${stray}"`);
  if (data !== undefined && url !== undefined && url !== data) throw refuse('has both data and a url');
  if (filename !== undefined && typeof filename !== 'string') throw refuse('has a filename that is no text');
  // A browser gives a file as a data URL.
  const [, inlineType, inline] =
    /^data:([^;,]+)(?:;[^;,]+)*;base64,(.*)$/s.exec(String(url ?? (typeof data === 'string' ? data : ''))) ?? [];
  const mediaType = type ?? inlineType;
  if (typeof mediaType !== 'string' || !/^[\w.+-]+\/[\w.+*-]+$/.test(mediaType))
    throw refuse('needs a mediaType, such as image/png');
  const about = { mediaType: mediaType.toLowerCase(), ...(filename !== undefined && { filename }) };
  if (url !== undefined && inline === undefined) {
    if (!/^https?:\/\//.test(String(url))) throw refuse('has a url that is not http or https');
    return { ...about, url: String(url) };
  }
  const bytes =
    data instanceof ArrayBuffer || data instanceof Uint8Array ? toJson(data, { chars: Infinity }).json : undefined;
  const base64 = isObject(bytes) ? bytes.base64 : (inline ?? data);
  if (typeof base64 !== 'string' || !base64 || /[^\w+/=\s-]/.test(base64))
    throw refuse('has data that is neither bytes nor base64');
  return { ...about, data: base64.replace(/\s/g, '') };
}

/** Attachments as the journal keeps them. */
export function attachmentsOf(given: unknown): Attachment[] {
  if (!Array.isArray(given)) throw invalid('"attachments"', `it must be ${shape}.`);
  const charsOf = (data: unknown) =>
    typeof data === 'string' ? data.length : (((data as ArrayBuffer | undefined)?.byteLength ?? 0) * 4) / 3;
  if (given.reduce((sum, one) => sum + charsOf(one?.data) + charsOf(one?.url), 0) > limits.attachmentChars) {
    throw invalid(
      '"attachments"',
      `they come to more than ${limits.attachmentChars} characters of base64. Give a url, or let a tool read the file.`,
    );
  }
  return given.map(attachmentOf);
}
