import { createWorkspace } from '@haft/tools';
import { bash, createRead, type ReadConfig } from '@haft/tools/agentool';
import { type BashConfig, bashPrompt } from '@haft/tools/agentool/bash';
import { compactMessages } from '@haft/tools/agentool/context-compaction';
import { agentDevLabTools, anthropicTools, dexTools, openaiTools } from '@haft/tools/presets';
import { generateText, type ToolSet } from 'ai';

const config: ReadConfig & BashConfig = { cwd: '.', maxLines: 5, timeout: 5 };
const { staticToolResults } = await generateText({
  model: 'any',
  tools: { bash, read: createRead(config) },
  prompt: bashPrompt(config),
});
export const outputs: string[] = [
  await bash.execute({ command: 'ls' }),
  ...staticToolResults.map(({ output }) => output),
];
export const command: string | undefined = bash.inputSchema.safeParse({}).data?.command;
export const compacting = compactMessages;
// @ts-expect-error
bash.execute({ cmd: 'ls' });

export const sets: ToolSet[] = [
  dexTools({ workspace: createWorkspace() }),
  agentDevLabTools({ network: true }),
  anthropicTools({ sdk: 5 }),
  openaiTools(),
];
const written = await dexTools().write_file.execute({ path: 'a', content: '' });
export const size: number = written.type === 'json' ? written.value.bytesWritten : 0;
