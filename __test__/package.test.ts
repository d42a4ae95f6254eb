// The package as a user gets it: packed, and installed outside the checkout.

import { afterAll, beforeAll, expect, test } from 'bun:test';
import {
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { output } from './support/program.ts';
import { repository } from './support/project.ts';

const cwd = mkdtempSync(`${tmpdir()}/haft-consumer-`);
const installed = `${cwd}/node_modules/@haft/tools`;
const tsx = `${repository}/node_modules/.bin/tsx`;
const { ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENAI_BASE_URL, ...env } = process.env;

beforeAll(() => {
  // Packing runs `prepare`, which would build anew under the other tests. A copy has what is built, and no scripts.
  const { scripts, ...manifest } = JSON.parse(readFileSync(`${repository}/package.json`, 'utf8'));
  for (const name of [...manifest.files, 'LICENSE'])
    cpSync(`${repository}/${name}`, `${cwd}/source/${name}`, { recursive: true });
  writeFileSync(`${cwd}/source/package.json`, JSON.stringify(manifest));
  const tarball = output('npm', ['pack', '--silent', './source'], { cwd }).trim();
  writeFileSync(`${cwd}/package.json`, '{}');
  output('npm', ['install', '--offline', `./${tarball}`], { cwd });
  expect(readdirSync(`${cwd}/node_modules`).filter((name) => !name.startsWith('.'))).toEqual(['@haft']);
  for (const name of ['ai', '@ai-sdk'])
    symlinkSync(`${repository}/node_modules/${name}`, `${cwd}/node_modules/${name}`);
  cpSync(`${repository}/examples/demo`, `${cwd}/demo`, { recursive: true });
});
afterAll(() => rmSync(cwd, { recursive: true }));

test.each([[tsx], [process.execPath]])('the demo runs on %s, and says that its model is scripted', (runtime) => {
  const text = output(runtime, ['demo/main.mts'], { cwd, env });
  expect(text).toStartWith('Model: scripted');
  expect(text).toEndWith("The project's tests pass.\n");
});

test('the demo uses the model at an OpenAI-compatible URL', async () => {
  const { script } = await import('../examples/demo/script.mts');
  const requests = [];
  using server = Bun.serve({
    hostname: '127.0.0.1',
    port: 0,
    async fetch(request) {
      const { text, calls = [] } = script[requests.push(await request.json()) - 1];
      const call = ([name, input], n) => ({
        id: `c${requests.length}${n}`,
        type: 'function',
        function: { name, arguments: JSON.stringify(input) },
      });
      return Response.json({
        choices: [
          {
            message: { role: 'assistant', content: text, tool_calls: calls.map(call) },
            finish_reason: calls.length ? 'tool_calls' : 'stop',
          },
        ],
      });
    },
  });
  const demo = Bun.spawn([tsx, 'demo/main.mts'], {
    cwd,
    env: { ...env, OPENAI_BASE_URL: server.url.href, HAFT_MODEL: 'local' },
  });
  expect(await demo.stdout.text()).toMatch(/^Model: local, at http.*tests pass\.\n$/s);
  expect([requests.length, requests[0].model]).toEqual([script.length, 'local']);
});

test('every tool is the same at the root and at its subpath, in ESM and CommonJS', () => {
  const source = `
    const root = require('@haft/tools');
    (async () => {
      const same = [(await import('@haft/tools')).Workspace === root.Workspace];
      for (const name of Object.keys(root).filter((name) => root[name].execute)) {
        const path = '@haft/tools/' + name.replace(/[A-Z]/g, (letter) => '-' + letter.toLowerCase());
        const factory = 'create' + name[0].toUpperCase() + name.slice(1);
        for (const part of [require(path), await import(path)]) same.push(part[name] === root[name] && part[factory]().description === root[name].description);
      }
      console.log(same.length > 20 && same.every(Boolean));
    })();`;
  expect(output('node', ['--eval', source], { cwd })).toBe('true\n');
});

test("a missing binary is named with its cure, and the platform's package serves in its place", () => {
  const [binary] = readdirSync(`${installed}/dist`).filter((name) => name.endsWith('.node'));
  const name = `@haft/tools-${binary.split('.')[1]}`;
  const load = () =>
    output('node', ['--print', "require('@haft/tools').createWorkspace().definitions()[0].name"], { cwd });
  renameSync(`${installed}/dist/${binary}`, `${cwd}/${binary}`);
  expect(load).toThrow(`Install ${name}`);
  cpSync(`${repository}/npm/linux-x64-gnu`, `${cwd}/node_modules/${name}`, { recursive: true });
  cpSync(`${cwd}/${binary}`, `${cwd}/node_modules/${name}/haft.linux-x64-gnu.node`);
  expect(load()).toBe('read\n');
  renameSync(`${cwd}/${binary}`, `${installed}/dist/${binary}`);
});
