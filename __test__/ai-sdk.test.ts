import { describe, expect, test } from 'bun:test';
import { cpSync } from 'node:fs';
import { createWorkspace } from '../dist/index.mjs';
import { script } from '../examples/demo/script.mts';
import { picture } from './support/pictures.ts';
import { folder, project, repository } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

describe.each(SDKS)('ai $version', ({ version, ai, scripted, contextOption }) => {
  const loop = (model, tools, more = {}) => ({ model, tools, prompt: 'Go.', stopWhen: ai.stepCountIs(30), ...more });

  test.each(['generateText', 'streamText'])('%s repairs a project whose test fails', async (method) => {
    const { workspace, root, text } = project();
    cpSync(`${repository}/examples/demo/project`, root, { recursive: true });
    const { model, outputs } = scripted(script.map(({ calls }) => calls));
    const result = await ai[method](loop(model, workspace.tools()));
    await result.consumeStream?.();
    const results = (await result.steps).flatMap((step) => step.toolResults).filter(({ preliminary }) => !preliminary);
    expect(results.map(({ toolName, output }) => `${toolName} ${output.status}`).sort()).toEqual([
      'bash ok',
      'bash ok',
      'edit ok',
      'glob ok',
      'grep ok',
      'read ok',
    ]);
    expect([results[0].output.data.exitCode, results.at(-1).output.data.exitCode]).toEqual([1, 0]);
    expect(text('src/cart.js')).toContain('discountPercent / 100');
    expect(outputs()[3]).toEqual({ type: 'text', value: expect.stringMatching(/^1\t\/\*\* The price/) });
  });

  test('streamText shows progress before the result', async () => {
    const { workspace, put } = project();
    const { model } = scripted([[['bash', { command: 'echo begun; until [ -e go ]; do sleep 0.02; done' }]]]);
    const statuses = [];
    for await (const part of ai.streamText(loop(model, workspace.tools())).fullStream) {
      if (part.type === 'tool-result') statuses.push(part.output.status);
      if (part.output?.text.includes('begun')) put({ go: '' });
    }
    expect([statuses[0], statuses.at(-1)]).toEqual(['running', 'ok']);
  });

  test('loose input is repaired, and wrong input comes back as an error that the model can use', async () => {
    const { workspace } = project({ f: 'a\nb\n' });
    const { model, outputs } = scripted([
      [['read', { file_path: 'f', offset: '2', limit: null }]],
      [['read', { path: 'f' }]],
    ]);
    const { steps } = await ai.generateText(loop(model, workspace.tools()));
    expect(steps[0].toolCalls[0].input).toEqual({ file_path: 'f', offset: 2 });
    expect(outputs()).toEqual([
      { type: 'text', value: '2\tb' },
      {
        type: 'error-text',
        value: expect.stringMatching(/^Error \[read:invalid-input\]: "path" is not a field.*`file_path`/),
      },
    ]);
  });

  test('the edits of one step land in their order', async () => {
    const { workspace, text } = project({ f: '0' }, { readBeforeWrite: false });
    const edits = Array.from({ length: 20 }, (_, n) => [
      'edit',
      { file_path: 'f', old_string: `${n}`, new_string: `${n + 1}` },
    ]);
    await ai.generateText(loop(scripted([edits]).model, workspace.tools()));
    expect(text('f')).toBe('20');
  });

  test('cwd comes from the context of each call', async () => {
    const tools = createWorkspace({ cwd: (context) => context.folder }).tools(['read']);
    for (const name of ['one', 'two']) {
      const { model, outputs } = scripted([[['read', { file_path: 'f' }]]]);
      await ai.generateText(loop(model, tools, contextOption({ folder: folder({ f: name }) }, tools)));
      expect(outputs()[0].value).toBe(`1\t${name}`);
    }
  });

  test("an image goes as this version's image part", async () => {
    const bytes = await picture(8, 8).png().toBuffer();
    const mediaType = 'image/png';
    const data = bytes.toString('base64');
    const { model } = scripted([[['read', { file_path: 'f' }]]]);
    const result = await ai.generateText(loop(model, project({ f: bytes }).workspace.tools()));
    const messages = result.responseMessages ?? result.response.messages;
    const part = {
      5: { type: 'media', data },
      6: { type: 'image-data', data },
      7: { type: 'file', data: { type: 'data', data } },
    }[version];
    expect(messages[1].content[0].output.value).toEqual([
      { type: 'text', text: 'f is an image (image/png, 8×8).' },
      { ...part, mediaType },
    ]);
  });

  test('progress that a stopped stream left behind is not replayed as the result', async () => {
    const output = { status: 'running', text: '3 tests passed' };
    const call = { type: 'tool-bash', toolCallId: 'c', input: { command: 'npm test' } };
    const parts = [{ ...call, state: 'output-available', preliminary: true, output }];
    const tools = project().workspace.tools();
    const messages = await ai.convertToModelMessages([{ role: 'assistant', parts }], { tools });
    expect(messages[1].content[0].output.value).toMatch(/^3 tests passed\n\[The call was interrupted/);
  });

  test('a stored result is replayed by tools that never ran', async () => {
    const { ok, workspace } = project({ f: await picture(8, 8).png().toBuffer() });
    const output = JSON.parse(JSON.stringify(await ok('read', { file_path: 'f' })));
    const parts = [
      { type: 'tool-read', toolCallId: 'c', state: 'output-available', input: { file_path: 'f' }, output },
    ];
    const tools = workspace.tools();
    const messages = await ai.convertToModelMessages([{ role: 'assistant', parts }], { tools });
    const { model, outputs } = scripted([]);
    await ai.generateText({ model, tools, messages });
    expect(outputs()[0].value[1]).toMatchObject({
      type: { 5: 'media', 6: 'image-data', 7: 'file' }[version],
      mediaType: 'image/png',
    });
  });
});

test('toModelOutput takes anything', () => {
  const { toModelOutput } = project().workspace.tools().read;
  for (const output of [
    undefined,
    null,
    3,
    'old',
    {},
    { status: 'ok', text: 'x', media: [null, 1] },
    { status: 'running', text: '' },
  ]) {
    for (const argument of [output, { toolCallId: 'c', output }])
      expect(toModelOutput(argument)).toEqual({ type: 'text', value: expect.any(String) });
  }
});
