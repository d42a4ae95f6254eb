// A chat route for `useChat`. Each request has a workspace of its own, and picks up what the last one had read.
// It runs commands for whoever can reach it: put your authentication in front of it.

import { anthropic } from '@ai-sdk/anthropic';
import { createWorkspace, type ReadState } from '@haft/tools';
import { convertToModelMessages, stepCountIs, streamText, type UIMessage } from 'ai';

export const runtime = 'nodejs';

/** Keep these with the chat, wherever you store that. */
const readStates = new Map<string, ReadState>();

export async function POST(request: Request): Promise<Response> {
  const { id, messages } = (await request.json()) as { id: string; messages: UIMessage[] };
  const workspace = createWorkspace({
    cwd: process.env.PROJECT_FOLDER ?? './my-project',
    readState: readStates.get(id),
  });
  const tools = workspace.tools();
  const finish = (): Promise<void> => {
    readStates.set(id, workspace.readState());
    return workspace.close();
  };
  const result = streamText({
    model: anthropic('claude-sonnet-4-5'),
    messages: await convertToModelMessages(messages, { tools }),
    tools,
    stopWhen: stepCountIs(30),
    abortSignal: request.signal,
  });
  return result.toUIMessageStreamResponse({ onFinish: finish });
}
