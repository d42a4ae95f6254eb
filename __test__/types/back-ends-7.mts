import * as disk from 'node:fs/promises';
import { createWorkspace, memoryFileSystem } from '@haft/tools';
import { generateText, type LanguageModel } from 'ai';

declare const model: LanguageModel;
const workspace = createWorkspace();

await generateText({ model, prompt: '', tools: workspace.tools(), experimental_sandbox: workspace.sandboxSession() });
createWorkspace({ fs: memoryFileSystem(), runner: { id: 'mine', run: ({ cwd }) => ({ exitCode: 0, stdout: cwd }) } });
createWorkspace({ fs: disk });
// @ts-expect-error: it cannot list a folder.
createWorkspace({ fs: { stat: () => null, readFile: () => null } });
