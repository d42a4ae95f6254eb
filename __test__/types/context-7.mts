import { createWorkspace, read } from '@haft/tools';
import { dexTools } from '@haft/tools/presets';
import { generateText, type LanguageModel, tool } from 'ai';

declare const model: LanguageModel;
const tools = createWorkspace({ cwd: (context: { folder: string }) => context.folder }).tools(['read']);

await generateText({ model, tools, prompt: '', toolsContext: { read: { folder: '.' } } });
// @ts-expect-error: the context has another shape.
await generateText({ model, tools, prompt: '', toolsContext: { read: { folder: 5 } } });

const { bash } = dexTools({ cwd: (context: { folder: string }) => context.folder });
await generateText({ model, tools: { bash }, prompt: '', toolsContext: { bash: { folder: '.' } } });
await generateText({ model, tools: { ...dexTools(), reworded: tool({ ...read, description: '' }) }, prompt: '' });
