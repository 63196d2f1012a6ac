// Servers differ in what they take. A request starts in the best form, and gives up whatever the server objects to.
import { type CallFailure, isFailedGeneration, isOverflow } from './failure.js';
import { textOfFile } from './files.js';
import type { ModelFile, ModelMessage, ModelRequest } from './model.js';

/** The ways to ask for JSON, best first. No one of them works on every server. */
export const formats = ['json_schema', 'json_object', 'prompt'] as const;
export type Format = (typeof formats)[number];

export const apis = ['chat', 'responses'] as const;
export const capFields = ['max_tokens', 'max_completion_tokens'] as const;

/** The form of a request. A part that is left out was not sent, so no objection can be to it. */
export interface Dialect {
  format: Format;
  stream: boolean;
  systemRole: boolean;
  cacheMarks: boolean;
  /** Sends the images that tools returned. */
  toolImages?: boolean;
  api?: (typeof apis)[number];
  /** Sends `stream_options`, without which most servers report no usage in a stream. */
  streamUsage?: boolean;
  maxTokensField?: (typeof capFields)[number];
}

export const bestDialect: Dialect = { format: 'json_schema', stream: true, systemRole: true, cacheMarks: true };

const named = {
  responses: /\/responses|responses (api|endpoint)|chat.?completions? (endpoint|operation|api)|not a chat model/i,
  missingModel: /model_not_found|model\b.*\b(not found|does not exist)/i,
  cacheMarks: /cache.?(control|point|breakpoint)|prompt.cach/i,
  // Some providers of the AI SDK get JSON by forcing a call of a tool.
  format:
    /response.?(format|mime)|text\.format|json.?(object|mode)|structured.output|schema|grammar|tool.?(choice|config|use)/i,
  images: /image|vision|multi.?modal|mmproj|content.* must be a string/i,
  stream: /\bstream(ing)?\b|ResponseStream/i,
  systemRole:
    /system (role|message|prompt|instruction)|developer instruction|role.*\bsystem\b|roles must alternate|only user and assistant/i,
};

/** The changes that would meet the server's objection to a request, likeliest first. */
export function fallbacks(sent: Dialect, failure: CallFailure): Partial<Dialect>[] {
  if (isOverflow(failure) || isFailedGeneration(failure)) return [];
  const { status = 0, message, codes } = failure;
  const objectsTo = (words: RegExp, ...also: number[]) => [400, 422, ...also].includes(status) && words.test(message);
  const lacksRoute = status === 404 && !named.missingModel.test([...codes, message].join(' '));
  const format = formats[formats.indexOf(sent.format) + 1];
  const options: [applies: unknown, change: Partial<Dialect>][] = [
    // llama.cpp answers 500 for a model that reads no images, and OpenRouter 404.
    [sent.toolImages && objectsTo(named.images, 404, 500), { toolImages: false }],
    [sent.api === 'chat' && (lacksRoute || objectsTo(named.responses, 404, 405)), { api: 'responses' }],
    // Bedrock denies access to a feature that the model or the account lacks.
    [sent.cacheMarks && objectsTo(named.cacheMarks, 403), { cacheMarks: false }],
    [format && objectsTo(named.format), { format }],
    [sent.stream && sent.streamUsage && objectsTo(/stream_options|include_usage/), { streamUsage: false }],
    [sent.stream && objectsTo(named.stream, 403, 501), { stream: false }],
    // llama.cpp answers 500 when a chat template throws.
    [sent.systemRole && objectsTo(named.systemRole, 500), { systemRole: false }],
    [
      sent.maxTokensField === 'max_tokens' && objectsTo(/max_completion_tokens/),
      { maxTokensField: 'max_completion_tokens' },
    ],
  ];
  return options.filter(([applies]) => applies).map(([, change]) => change);
}

export interface Message {
  role: ModelMessage['role'] | 'system';
  content: string;
  files: ModelFile[];
  /** A later request will start with everything up to the end of this message. */
  endsPrefix: boolean;
}

function withFiles({ content, files = [] }: ModelMessage, { toolImages }: Dialect) {
  const sent = files.filter(({ fromTool }) => toolImages || !fromTool);
  const texts = sent.map(textOfFile);
  const note = sent.length < files.length ? '\nThe images were removed, as you cannot see them.\n' : '';
  return { content: content + texts.join('') + note, files: sent.filter((_, i) => texts[i] === undefined) };
}

/** Every message of a request. Without a system role, the first of the user's starts with the system text. */
export function messagesOf({ system, prompt, messages, files }: ModelRequest, dialect: Dialect): Message[] {
  const { systemRole } = dialect;
  const turns = (messages ?? [{ role: 'user', content: prompt, files }]).map((message, index) => {
    const { content, files } = withFiles(message, dialect);
    return {
      role: message.role,
      content: index === 0 && !systemRole ? `${system}\n\n${content}` : content,
      files,
      endsPrefix: index + 1 === messages?.length,
    };
  });
  return systemRole ? [{ role: 'system', content: system, files: [], endsPrefix: true }, ...turns] : turns;
}
