// Imported before any rival: no telemetry and no tracing.
Object.assign(process.env, {
  MASTRA_TELEMETRY_DISABLED: '1',
  MASTRA_OFFLINE: '1',
  MASTRA_AUTO_REFRESH_PROVIDERS: 'false',
  LANGSMITH_TRACING: 'false',
  LANGSMITH_TRACING_V2: 'false',
  LANGCHAIN_TRACING: '',
  LANGCHAIN_TRACING_V2: 'false',
  OTEL_SDK_DISABLED: 'true',
});
globalThis.fetch = async (url) => {
  throw new Error(`The benchmark is offline, and refused to fetch ${url}.`);
};
