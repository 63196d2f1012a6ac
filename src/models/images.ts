// Tools return images as base64. In a prompt's text each becomes a short name, and the image goes beside the text.
import { isObject, type Json, mapValues } from '../../machines/json.js';
import type { ModelFile } from './model.js';

/** How each format that models read begins, in base64. */
const signatures = {
  'image/png': 'iVBORw0KGgo',
  'image/jpeg': '/9j/',
  'image/gif': 'R0lGOD[dl]',
  'image/webp': 'UklGR[\\w+/]{7}RUJQ',
};
const formats = Object.entries(signatures).map(([type, start]) => ({ type, start: new RegExp(`^${start}`) }));
const encoded = new RegExp(
  `(?:data:image/[\\w.+-]+;base64,)?(?<![\\w+/])((?:${Object.values(signatures).join('|')})[A-Za-z0-9+/]{32}[A-Za-z0-9+/]*={0,2})`,
  'g',
);
const names = /\[image [0-9a-f]{8}\]/g;
const maxDepth = 64;

/** Providers take about 5 MB for an image, and 20 MB for a request. */
const base64Chars = { each: 5_000_000, all: 15_000_000 };

/** From the content, so that an image has the same name in every prompt, and is sent once however often it appears. */
function nameOf(data: string): string {
  let hash = 0x811c9dc5;
  for (let i = 0; i < data.length; i++) hash = Math.imul(hash ^ data.charCodeAt(i), 0x01000193);
  return `[image ${(hash >>> 0).toString(16).padStart(8, '0')}]`;
}

type Images = Map<string, ModelFile>;

function named(data: string, declared: string | undefined, images: Images): string {
  const name = nameOf(data);
  const mediaType = formats.find(({ start }) => start.test(data))?.type ?? declared ?? '';
  if (mediaType in signatures && data.length <= base64Chars.each) images.set(name, { mediaType, data, fromTool: true });
  return name;
}

function replaced(value: Json, images: Images, depth: number): Json {
  if (typeof value === 'string') return value.replace(encoded, (_, data) => named(data, undefined, images));
  if (typeof value !== 'object' || value === null || depth > maxDepth) return value;
  if (!isObject(value)) return value.map((item) => replaced(item, images, depth + 1));
  const type = value.mediaType ?? value.mimeType;
  const declared = typeof type === 'string' && type.startsWith('image/') ? type : undefined;
  return mapValues(value, (item, key) =>
    declared && /^(data|blob|base64)$/.test(key) && typeof item === 'string' && /^[A-Za-z0-9+/]+={0,2}$/.test(item)
      ? named(item, declared, images)
      : replaced(item, images, depth + 1),
  );
}

const known = new WeakMap<object, { value: Json; images: Images }>();

/** A value with a name in place of each image, and those of its images that a model can read. */
export function splitImages(value: Json): { value: Json; images: Images } {
  const isKept = typeof value === 'object' && value !== null;
  const cached = isKept ? known.get(value) : undefined;
  if (cached) return cached;
  const images: Images = new Map();
  const split = { value: replaced(value, images, 0), images };
  if (isKept) known.set(value, split);
  return split;
}

/**
 * The images of `outputs` that go with each of a prompt's messages: the latest `maxImages` that they name, each with the
 * first message that names it. `note` tells the model which they are.
 */
export function imagesFor(messages: string[], outputs: () => (Json | undefined)[], maxImages: number) {
  const mentions = messages.map((text) => text.match(names) ?? []);
  const newestFirst = new Set(mentions.flat().reverse());
  const all: Images = new Map(
    newestFirst.size ? outputs().flatMap((output = null) => [...splitImages(output).images]) : [],
  );
  const chosen: Images = new Map();
  let room = base64Chars.all;
  for (const name of newestFirst) {
    const image = all.get(name);
    const chars = image?.data?.length ?? Infinity;
    if (!image || chosen.size >= maxImages || chars > room) continue;
    chosen.set(name, image);
    room -= chars;
  }
  return mentions.map((mentioned) => {
    const first = mentioned.filter((name) => newestFirst.delete(name));
    const shown = first.filter((name) => chosen.has(name));
    return {
      names: shown,
      files: shown.map((name) => chosen.get(name) as ModelFile),
      left: first.length - shown.length,
    };
  });
}
