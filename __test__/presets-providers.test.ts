// The presets through the real provider packages, whose `fetch` option answers as the service would.

import { describe, expect, test } from 'bun:test';
import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { anthropicTools, dexTools, openaiTools } from '../dist/presets/index.mjs';
import { picture } from './support/pictures.ts';
import { output } from './support/program.ts';
import { folder, link, repository } from './support/project.ts';
import { SDKS } from './support/sdk.ts';

/** The two requests of a turn in which the service first answers with `calls`. */
async function exchange(ai, tools, modelOf, reply, calls) {
  const bodies = [];
  const fetch = async (_, { body }) => Response.json(reply(bodies.push(JSON.parse(body)) === 1 ? calls : []));
  await ai.generateText({
    model: modelOf({ apiKey: 'none', fetch }),
    tools,
    prompt: 'Go.',
    stopWhen: ai.stepCountIs(2),
    maxRetries: 0,
  });
  return bodies;
}

const usage = { input_tokens: 1, output_tokens: 1 };

describe.each(SDKS)('ai $version', ({ ai, version, scripted }) => {
  test("Anthropic's provider declares its own tools, and sends their results", async () => {
    const { createAnthropic } = await import(`anthropic${version}`);
    const name = 'str_replace_based_edit_tool';
    const calls = [
      [name, { command: 'view', path: 'a' }],
      [name, { command: 'view', path: 'none' }],
      ['bash', { command: 'cat a' }],
    ];
    const [first, second] = await exchange(
      ai,
      anthropicTools({ cwd: folder({ a: 'one\n' }), sdk: version }),
      (settings) => createAnthropic(settings)('claude-sonnet-4-5'),
      (content) => ({
        type: 'message',
        id: 'm',
        content,
        stop_reason: content.length > 0 ? 'tool_use' : 'end_turn',
        usage,
      }),
      calls.map(([name, input], index) => ({ type: 'tool_use', id: `t${index}`, name, input })),
    );
    expect(first.tools).toEqual([
      { name, type: 'text_editor_20250728' },
      { name: 'bash', type: 'bash_20250124' },
    ]);
    expect(second.messages.at(-1).content).toEqual([
      { type: 'tool_result', tool_use_id: 't0', content: '1\tone' },
      { type: 'tool_result', tool_use_id: 't1', content: expect.stringContaining(':not-found]'), is_error: true },
      { type: 'tool_result', tool_use_id: 't2', content: 'one' },
    ]);
  });

  test("OpenAI's provider declares its own tools where it has them, and sends failures as results", async () => {
    const { createOpenAI } = await import(`openai${version}`);
    const operations = [
      { type: 'create_file', path: 'a', diff: '+one\n' },
      { type: 'delete_file', path: 'none' },
    ];
    const calls = [
      ...operations.map((operation) => ['apply_patch', { operation }]),
      ['shell', { action: { commands: ['echo hi; exit 4'] } }],
    ];
    const item = ([name, input], index) => ({
      id: `i${index}`,
      call_id: `c${index}`,
      status: 'completed',
      ...(version === 5
        ? { type: 'function_call', name, arguments: JSON.stringify(input) }
        : { type: `${name}_call`, ...input }),
    });
    const [first, second] = await exchange(
      ai,
      openaiTools({ cwd: folder(), sdk: version }),
      (settings) => createOpenAI(settings)('gpt-5.1'),
      (output) => ({ id: 'r', created_at: 1, model: 'gpt-5.1', output, usage }),
      calls.map(item),
    );
    const results = second.input.slice(-3);
    if (version === 5) {
      expect(first.tools.map(({ type, name }) => `${type} ${name}`)).toEqual([
        'function apply_patch',
        'function shell',
      ]);
      expect(results.map(({ output }) => JSON.parse(output))).toMatchObject([
        { status: 'completed' },
        { status: 'failed' },
        { output: [{ stdout: 'hi\n' }] },
      ]);
      return;
    }
    expect(first.tools).toEqual([{ type: 'apply_patch' }, { type: 'shell' }]);
    expect(results).toEqual([
      { type: 'apply_patch_call_output', call_id: 'c0', status: 'completed', output: 'Added a' },
      {
        type: 'apply_patch_call_output',
        call_id: 'c1',
        status: 'failed',
        output: expect.stringContaining(':not-found]'),
      },
      {
        type: 'shell_call_output',
        call_id: 'c2',
        output: [{ stdout: 'hi\n', stderr: '', outcome: { type: 'exit', exit_code: 4 } }],
      },
    ]);
  });

  test("Dex's images reach a provider that takes only text as a description", async () => {
    const { createOpenAI } = await import(`openai${version}`);
    const image = await picture(64, 48).png().toBuffer();
    const bodies = [];
    const fetch = async (_, { body }) => {
      bodies.push(body);
      throw new Error('caught');
    };
    const first = scripted([['read', 'read_image'].map((name) => [name, { path: 'a' }])]).model;
    const second = createOpenAI({ apiKey: 'none', fetch }).chat('gpt-5');
    const turn = ai.generateText({
      model: first,
      prepareStep: ({ stepNumber }) => ({ model: stepNumber === 0 ? first : second }),
      tools: dexTools({ cwd: folder({ a: image }) }),
      prompt: 'Look.',
      stopWhen: ai.stepCountIs(2),
      maxRetries: 0,
    });
    await expect(turn).rejects.toThrow('caught');
    expect(bodies[0].match(/a is an image/g)).toHaveLength(2);
    expect(bodies[0]).not.toContain(image.toString('base64'));
  });

  test('the installed version is found, and 5 gets a free-form patch as a function tool', () => {
    const cwd = folder({ 'node_modules/ai': link(`${repository}/__test__/node_modules/ai${version}`) });
    const installed = `${cwd}/node_modules/@haft/tools`;
    for (const name of ['package.json', 'dist/index.js', 'dist/presets'])
      cpSync(`${repository}/${name}`, `${installed}/${name}`, { recursive: true });
    for (const name of readdirSync(`${repository}/dist`).filter((name) => name.startsWith('haft')))
      symlinkSync(`${repository}/dist/${name}`, `${installed}/dist/${name}`);
    const source = `const patch = require('@haft/tools').createApplyPatch({ signature: { freeform: true } });
      const { bash } = require('@haft/tools/presets').anthropicTools();
      const text = '*** Begin Patch\\n*** Add File: a\\n+one\\n*** End Patch';
      patch.execute(${version === 5 ? '{ patch: text }' : 'text'}).then(({ status }) =>
        console.log(bash.type, patch.type ?? 'function', patch.inputSchema.jsonSchema.type, status));`;
    expect(output('node', ['--eval', source], { cwd }).trim()).toBe(
      version === 5 ? 'provider-defined function object ok' : 'provider provider string ok',
    );
  });
});
