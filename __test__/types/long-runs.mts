import { checkOutputValidatorUsage, combineSteps, createToolSearch, createWorkspace, deferTools } from '@haft/tools';
import { compactionStep, compactMessages } from '@haft/tools/context-compaction';
import { generateText, type LanguageModel, type ModelMessage, streamText } from 'ai';

declare const model: LanguageModel;
declare const summarize: (older: ModelMessage[], targetTokens: number) => Promise<string>;
declare const history: ModelMessage[];

const workspace = createWorkspace();
const messages = await compactMessages({ messages: history, maxContextTokens: 1e5, summarize });
// @ts-expect-error: one summariser only.
await compactMessages({ messages, maxContextTokens: 1e5, summarize, summaryModel: model });
createToolSearch({ tools: workspace.tools() });

const compaction = compactionStep({ maxContextTokens: 1e5, summaryModel: model, workspace });
const { tools, prepareStep } = deferTools(workspace.tools(['diff']), { always: workspace.tools(['read']), workspace });
streamText({ model, messages, tools, prepareStep });
streamText({ model, messages, tools, prepareStep: compactionStep({ maxContextTokens: 1e5, summarize }) });
const result = await generateText({ model, messages, tools, prepareStep: combineSteps(compaction, prepareStep) });
const usage = checkOutputValidatorUsage(result);
if (!usage.wasCalled) messages.push({ role: 'user', content: usage.correctivePrompt });
