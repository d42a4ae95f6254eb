import { checkOutputValidatorUsage, combineSteps, createToolSearch, createWorkspace, deferTools } from '@haft/tools';
import { compactionStep, compactMessages } from '@haft/tools/context-compaction';
import { generateText, type LanguageModel, type ModelMessage, type PrepareStepFunction, streamText } from 'ai';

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

declare const declared: PrepareStepFunction<typeof tools>;
streamText({ model, messages, tools, prepareStep: combineSteps(compaction, declared) });
streamText({
  model,
  messages,
  tools,
  prepareStep: combineSteps(compaction, ({ steps }) =>
    steps.length > 3 ? { activeTools: ['read'], toolChoice: 'required' } : {},
  ),
});
// @ts-expect-error: there is no such tool.
streamText({ model, messages, tools, prepareStep: combineSteps(() => ({ activeTools: ['reed'] })) });
