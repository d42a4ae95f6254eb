import { createWorkspace } from '@haft/tools';
import { generateText, type LanguageModel } from 'ai';

declare const model: LanguageModel;
const tools = createWorkspace({ cwd: (context: { folder: string }) => context.folder }).tools(['read']);

await generateText({ model, tools, prompt: '', toolsContext: { read: { folder: '.' } } });
// @ts-expect-error: the context has another shape.
await generateText({ model, tools, prompt: '', toolsContext: { read: { folder: 5 } } });
