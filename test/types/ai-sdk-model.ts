import type { LanguageModel } from 'ai';
import { aiSdkModel } from 'planchart/ai-sdk';

// Every specification version that the real package accepts.
declare const model: Exclude<LanguageModel, string>;
aiSdkModel(model);

// @ts-expect-error An id would go through a gateway.
aiSdkModel('openai/gpt-5-mini');
