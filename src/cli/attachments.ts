import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { getOwn } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import type { Attachment } from '../../machines/run/events.js';
import { misuse } from './lifetime.js';

/** What models take besides text. A table of all media types would call a .ts file a video. */
const mediaTypes = {
  png: 'image/png',
  jpg: 'image/jpeg',
  jpeg: 'image/jpeg',
  gif: 'image/gif',
  webp: 'image/webp',
  pdf: 'application/pdf',
  wav: 'audio/wav',
  mp3: 'audio/mpeg',
};

const mostBytes = (limits.attachmentChars * 3) / 4;

/** The files that `--attach` names. */
export function attachmentsIn(files: string[] | undefined): Attachment[] | undefined {
  let total = 0;
  function read(file: string): Attachment {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile()) throw new Error(stats ? 'it is not a file' : 'it does not exist');
    if (!stats.size) throw new Error('it is empty');
    total += stats.size;
    if (total > mostBytes) throw new Error(`attachments may come to ${mostBytes / 1e6} MB. Let a tool read the file`);
    const bytes = readFileSync(file);
    const known = getOwn(mediaTypes, extname(file).slice(1).toLowerCase());
    if (!known && (!isUtf8(bytes) || bytes.includes(0))) {
      throw new Error(`it is neither UTF-8 text nor one of ${Object.keys(mediaTypes).join(', ')}`);
    }
    return { mediaType: known ?? 'text/plain', filename: basename(file), data: bytes.toString('base64') };
  }
  return files?.map((file) => {
    try {
      return read(file);
    } catch (error) {
      throw misuse(`--attach ${file}: ${(error as Error).message}.`);
    }
  });
}
