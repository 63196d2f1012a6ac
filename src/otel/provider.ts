import type { Attributes } from '@opentelemetry/api';

/** The conventions' name for a provider, by what a model gives for it: the AI SDK's name, or a server's host. */
const names: [name: string, given: RegExp][] = [
  ['anthropic', /^api\.anthropic\.com$/],
  ['aws.bedrock', /^(amazon-bedrock|bedrock)$|^bedrock-.*\.(amazonaws\.com|api\.aws)$/],
  ['azure.ai.inference', /\.(services|inference|models)\.ai\.azure\.com$/],
  ['azure.ai.openai', /^azure$|\.(openai|cognitiveservices)\.azure\.com$/],
  ['cohere', /^api\.cohere\.(ai|com)$/],
  ['deepseek', /^api\.deepseek\.com$/],
  ['gcp.gemini', /^(google|generativelanguage\.googleapis\.com)$/],
  ['gcp.vertex_ai', /^(vertex|googleVertex)$|aiplatform\.googleapis\.com$/],
  ['groq', /^api\.groq\.com$/],
  ['mistral_ai', /^(mistral|api\.mistral\.ai)$/],
  ['openrouter', /^openrouter\.ai$/],
  ['perplexity', /^api\.perplexity\.ai$/],
  ['x_ai', /^(xai|api\.x\.ai)$/],
];

/** Some of the conventions' own names have dots too. */
const isHost = (given: string) =>
  /[.:]|^localhost$/.test(given) && !/^(aws|azure|gcp|ibm)\./.test(given) && URL.canParse(`http://${given}`);

/** A server that is not known by its host goes under the name of the API that it speaks, as the conventions allow. */
export function providerAttributes(provider: string | undefined): Attributes {
  if (provider === undefined) return {};
  const [name] = names.find(([, given]) => given.test(provider)) ?? [];
  if (!isHost(provider)) return { 'gen_ai.provider.name': name ?? provider };
  const { hostname, port } = new URL(`http://${provider}`);
  return {
    'gen_ai.provider.name': name ?? 'openai',
    'server.address': hostname.replace(/^\[|\]$/g, ''),
    'server.port': port ? Number(port) : undefined,
  };
}
