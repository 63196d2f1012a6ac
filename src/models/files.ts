// Images and files in a message, in the form that each API takes.
import type { ModelFile } from './model.js';
import { data } from './preview.js';

const urlOf = (file: ModelFile): string => file.url ?? `data:${file.mediaType};base64,${file.data}`;
const isImage = ({ mediaType }: ModelFile) => mediaType.startsWith('image/');
/** OpenAI refuses a file with no name. */
const nameOf = ({ filename, mediaType }: ModelFile) => filename ?? `attachment.${mediaType.split(/[/;+]/)[1]}`;

const audioFormats: Record<string, string> = { 'audio/wav': 'wav', 'audio/mpeg': 'mp3', 'audio/mp3': 'mp3' };

/** A file of text as part of its message. Few servers take one as a file, and every model can read it this way. */
export function textOfFile({ mediaType, data: base64, filename }: ModelFile): string | undefined {
  if (base64 === undefined || !/^text\/|[/+](json|xml|yaml)(;|$)/.test(mediaType)) return undefined;
  const text = new TextDecoder().decode(
    Uint8Array.from(atob(base64.replaceAll('-', '+').replaceAll('_', '/')), (char) => char.charCodeAt(0)),
  );
  return `\nAttached: ${data({ filename, text }, Infinity)}\n`;
}

export function completionPart(file: ModelFile) {
  const format = file.data && audioFormats[file.mediaType];
  if (format) return { type: 'input_audio', input_audio: { data: file.data, format } };
  if (isImage(file)) return { type: 'image_url', image_url: { url: urlOf(file) } };
  return { type: 'file', file: { filename: nameOf(file), file_data: urlOf(file) } };
}

export function responsesPart(file: ModelFile) {
  if (isImage(file)) return { type: 'input_image', image_url: urlOf(file), detail: 'auto' };
  if (file.url) return { type: 'input_file', file_url: file.url };
  return { type: 'input_file', filename: nameOf(file), file_data: urlOf(file) };
}

export function aiSdkPart({ mediaType, filename, data, url }: ModelFile, specification: string) {
  const source = url === undefined ? { type: 'data', data } : { type: 'url', url: new URL(url) };
  return {
    type: 'file',
    mediaType,
    ...(filename && { filename }),
    data: specification === 'v4' ? source : (source.url ?? data),
  };
}
