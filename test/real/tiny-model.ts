/** A seeded llama model with random weights, as a GGUF file: it proves the wire format, and says nothing of plan quality. */

const [width, feedForward, heads] = [64, 128, 2];

const bytes = (array) => Buffer.from(array.buffer);
const join = (...parts) => Buffer.concat(parts.flat());
const u32 = (value) => bytes(Uint32Array.of(value));
const u64 = (value) => bytes(BigUint64Array.of(BigInt(value)));
const f32 = (value) => bytes(Float32Array.of(value));
const utf8 = (text) => join(u64(Buffer.byteLength(text)), Buffer.from(text));

// A metadata value is its GGUF type number, then its bytes.
const whole = (value) => join(u32(4), u32(value));
const string = (value) => join(u32(8), utf8(value));
const list = (type, items) => join(u32(9), u32(type), u64(items.length), items);

const special = [
  ['<unk>', 2],
  ['<s>', 3],
  ['</s>', 3],
  ['<|im_start|>', 3],
  ['<|im_end|>', 3],
];
const byteTokens = Array.from({ length: 256 }, (_, i) => [`<0x${i.toString(16).toUpperCase().padStart(2, '0')}>`, 6]);
const vocabulary = [...special, ...byteTokens, ['\u2581', 1]];
const endToken = 4;

const metadata = {
  'general.architecture': string('llama'),
  'llama.context_length': whole(32768),
  'llama.embedding_length': whole(width),
  'llama.block_count': whole(1),
  'llama.feed_forward_length': whole(feedForward),
  'llama.attention.head_count': whole(heads),
  'llama.attention.head_count_kv': whole(heads),
  'llama.attention.layer_norm_rms_epsilon': join(u32(6), f32(1e-5)),
  'llama.rope.dimension_count': whole(width / heads),
  'tokenizer.ggml.model': string('llama'),
  'tokenizer.ggml.tokens': list(
    8,
    vocabulary.map(([token]) => utf8(token)),
  ),
  'tokenizer.ggml.scores': list(
    6,
    vocabulary.map(() => f32(0)),
  ),
  'tokenizer.ggml.token_type': list(
    5,
    vocabulary.map(([, type]) => u32(type)),
  ),
  // With a space prefix the server cannot start its grammar sampler.
  'tokenizer.ggml.add_space_prefix': join(u32(7), Buffer.of(0)),
  'tokenizer.ggml.unknown_token_id': whole(0),
  'tokenizer.ggml.bos_token_id': whole(1),
  'tokenizer.ggml.eos_token_id': whole(endToken),
  'tokenizer.chat_template': string(
    "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\\n' + m['content'] + '<|im_end|>\\n' }}{% endfor %}" +
      "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}",
  ),
};

const tensors = {
  token_embd: [width, vocabulary.length],
  output_norm: [width],
  output: [width, vocabulary.length],
  'blk.0.attn_norm': [width],
  'blk.0.attn_q': [width, width],
  'blk.0.attn_k': [width, width],
  'blk.0.attn_v': [width, width],
  'blk.0.attn_output': [width, width],
  'blk.0.ffn_norm': [width],
  'blk.0.ffn_gate': [width, feedForward],
  'blk.0.ffn_up': [width, feedForward],
  'blk.0.ffn_down': [feedForward, width],
};

/** Favours closing characters, so that JSON ends, and printable ASCII, so that it is valid UTF-8. */
function bias(token) {
  const char = String.fromCharCode(token - special.length);
  if (token === endToken) return 0;
  if (!/[!-~]/.test(char) || char === '\\') return -30;
  return char === '"' ? 3 : '}],'.includes(char) ? 2 : 0;
}

export function tinyModel() {
  let seed = 1;
  const random = () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return (seed / 2 ** 32 - 0.5) * 0.04;
  };
  const [entries, weights] = [[], []];
  for (const [name, [columns, rows]] of Object.entries(tensors)) {
    const values = Float32Array.from({ length: columns * (rows ?? 1) }, () => (rows ? random() : 1));
    // The first dimension of every embedding is constant, which makes the first output column a bias.
    for (const token of vocabulary.keys()) {
      if (name === 'token_embd') values[token * width] = 1;
      if (name === 'output') values[token * width] = bias(token) / Math.sqrt(width);
    }
    const sizes = tensors[name];
    entries.push(join(utf8(`${name}.weight`), u32(sizes.length), sizes.map(u64), u32(0), u64(join(weights).length)));
    weights.push(bytes(values));
  }
  const pairs = Object.entries(metadata).map(([key, value]) => join(utf8(key), value));
  const header = join(Buffer.from('GGUF'), u32(3), u64(entries.length), u64(pairs.length), pairs, entries);
  return join(header, Buffer.alloc((32 - (header.length % 32)) % 32), weights);
}
