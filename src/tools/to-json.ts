import { clone, type Json, type JsonObject, setOwn } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { asData } from './as-data.js';

/** What a tool's output, and other data from the app, may come to. */
export const outputBounds = { chars: limits.outputChars, depth: limits.outputDepth };

/** What is kept of a value that is over the limit: enough to tell what it was, and to undo it. */
const trimmedChars = 1_000_000;
/** While trimming, a field may always take this much, so that ids and names stay whole. */
const fieldChars = 200;
/** Smaller objects are cheaper to copy again than to remember. */
const rememberedChars = 1000;

/** One pass over a value. It unwinds as soon as `left`, the characters of JSON still allowed, runs out. */
class Copier {
  tooDeep = false;
  /** The copy holds some object twice. */
  shares = false;
  left: number;
  private readonly maxDepth: number;
  private readonly trimming: boolean;
  private readonly ancestors: object[] = [];
  private copied: Map<object, { json: Json; chars: number; depth: number }> | undefined;

  constructor(chars: number, maxDepth: number, trimming: boolean) {
    this.left = chars;
    this.maxDepth = maxDepth;
    this.trimming = trimming;
  }

  value(value: unknown): Json {
    if (typeof value === 'string') return this.text(value);
    if (typeof value === 'number' && Number.isFinite(value)) {
      this.left -= String(value).length;
      return value === 0 ? 0 : value;
    }
    if (typeof value === 'object' && value !== null) return this.object(value);
    if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'symbol') {
      return this.text(String(value));
    }
    this.left -= value === false ? 5 : 4;
    return typeof value === 'boolean' ? value : null;
  }

  private text(text: string): string {
    let kept = text;
    if (this.trimming && text.length > Math.max(this.left, 40)) {
      const head = text.slice(0, Math.max(0, this.left - 40)).replace(/[\ud800-\udbff]$/, '');
      // A slice would keep the whole string alive.
      kept = structuredClone(`${head}[cut: ${text.length - head.length} more characters]`);
    }
    this.left -= kept.length + 2;
    return kept;
  }

  private object(source: object): Json {
    const depth = this.ancestors.length;
    if (this.ancestors.includes(source)) return this.text('[circular]');
    // Charging for a repeat without walking it again is what stops an exponential structure early.
    const known = this.copied?.get(source);
    if (known && depth <= known.depth) {
      this.shares = true;
      this.left -= known.chars;
      return known.json;
    }
    const before = this.left;
    let json: Json;
    this.ancestors.push(source);
    try {
      json = this.data(asData(source, this.left), depth);
    } catch {
      json = this.text('[unreadable]');
    }
    this.ancestors.pop();
    if (before - this.left > rememberedChars && !this.trimming) {
      this.copied ??= new Map();
      this.copied.set(source, { json, chars: before - this.left, depth });
    }
    return json;
  }

  private data(data: unknown, depth: number): Json {
    if (typeof data !== 'object' || data === null) return this.value(data);
    if (depth >= this.maxDepth) {
      this.tooDeep = true;
      return this.text('[cut: nested too deeply]');
    }
    return Array.isArray(data) ? this.items(data) : this.fields(data as Record<string, unknown>);
  }

  private items(source: unknown[]): Json[] {
    const items: Json[] = [];
    const { length } = source;
    this.left -= length === 0 ? 2 : 1;
    if (!this.trimming && length * 2 > this.left) this.left = -1;
    while (items.length < length && this.left >= 0) {
      this.left -= 1;
      items.push(this.value(source[items.length]));
    }
    if (items.length < length) items.push(this.text(`[cut: ${length - items.length} more items]`));
    return items;
  }

  private fields(source: Record<string, unknown>): JsonObject {
    const fields: JsonObject = {};
    const keys = Object.keys(source);
    let waiting = keys.length;
    this.left -= waiting === 0 ? 2 : 1;
    for (const key of keys) {
      waiting -= 1;
      const value = read(source, key);
      if (value === undefined || typeof value === 'function') continue;
      if (key.length + 4 > this.left) {
        this.left = Math.min(this.left, 0) - 10;
        fields['[cut]'] = this.text(`${waiting + 1} more fields`);
        break;
      }
      this.left -= key.length + 4;
      // Half is held back for the fields that follow, so that one large field cannot crowd out an id.
      const held = this.trimming && waiting > 0 ? Math.max(0, Math.floor((this.left - fieldChars) / 2)) : 0;
      this.left -= held;
      setOwn(fields, key, this.value(value));
      this.left += held;
    }
    return fields;
  }
}

function read(source: Record<string, unknown>, key: string): unknown {
  try {
    return source[key];
  } catch {
    return '[unreadable]';
  }
}

/**
 * A fresh JSON copy of any value; never throws. Past a limit, `exceeded` completes the sentence "The value ..." and
 * `json` is a trimmed copy with `[cut ...]` marks. `chars` counts JSON text before escapes; `depth` counts levels.
 */
export function toJson(
  value: unknown,
  { chars = limits.outputChars, depth = limits.outputDepth }: { chars?: number; depth?: number } = {},
): { json: Json; exceeded?: string } {
  const whole = new Copier(chars, depth, false);
  const copy = whole.value(value);
  if (whole.left < 0) {
    const json = new Copier(Math.min(chars * 0.9, trimmedChars), depth, true).value(value);
    return { json, exceeded: `is over the limit of ${chars.toLocaleString('en-US')} characters` };
  }
  const json = whole.shares ? clone(copy) : copy;
  return whole.tooDeep ? { json, exceeded: `is nested deeper than the limit of ${depth} levels` } : { json };
}
