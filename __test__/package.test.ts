// The package as a user gets it: packed, and installed outside the checkout.

import { afterAll, beforeAll, expect, test } from 'bun:test';
import { mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { platformName } from '../js/binding/platform.ts';
import { consumer } from '../scripts/release/consumer.mjs';
import { pack } from '../scripts/release/pack.mjs';
import { serveRegistry } from '../scripts/release/registry.mjs';
import { output } from './support/program.ts';
import { repository } from './support/project.ts';

const scratch = mkdtempSync(`${tmpdir()}/haft-consumer-`);
const cwd = `${scratch}/project`;
const platform = platformName();
const binaries = `${cwd}/node_modules/@haft/tools-${platform}`;
const tsx = `${repository}/node_modules/.bin/tsx`;
const { ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENAI_BASE_URL, ...env } = process.env;

beforeAll(async () => {
  for (const name of ['root', platform]) pack(name, `${repository}/dist`, scratch);
  const registry = await serveRegistry(scratch);
  const project = consumer(cwd, registry.url);
  await project.output('npm', ['install', '@haft/tools']).finally(registry.close);
  expect(readdirSync(`${cwd}/node_modules`).filter((name) => !name.startsWith('.'))).toEqual(['@haft']);
  project.addTestPrograms();
});
afterAll(() => rmSync(scratch, { recursive: true }));

/** Runs `work` while `path` is away. */
function withPathMoved(path, work) {
  renameSync(path, `${scratch}/away`);
  try {
    work();
  } finally {
    renameSync(`${scratch}/away`, path);
  }
}

test.each([[tsx], [process.execPath]])('the demo runs on %s, and says that its model is scripted', (runtime) => {
  const text = output(runtime, ['demo/main.mts'], { cwd, env });
  expect(text).toStartWith('Model: scripted');
  expect(text).toEndWith("The project's tests pass.\n");
});

test('the command is installed', () => {
  const input = '{"file_path":"demo/project/src/cart.js"}';
  expect(output(`${cwd}/node_modules/.bin/haft`, ['call', 'read', input], { cwd })).toContain('cartTotal');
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

test("the binaries and their notices are in the platform's package, and none is in the root", () => {
  expect(readdirSync(`${cwd}/node_modules/@haft/tools/dist`).filter((name) => name.startsWith('haft'))).toEqual([
    'haft.js',
  ]);
  expect(readFileSync(`${binaries}/THIRD-PARTY-NOTICES.txt`, 'utf8')).toMatch(
    /Independent JPEG Group.*\nring \d.*Apache License/s,
  );
  expect(output('node', ['tools.cjs'], { cwd })).toEndWith('passed\n');
});

test("a platform's package that is missing or damaged is named, with its cure", () => {
  const load = () => output('node', ['sandboxed.mjs'], { cwd });
  withPathMoved(binaries, () => expect(load).toThrow(`Install @haft/tools-${platform}`));
  const addon = `${binaries}/haft.${platform}.node`;
  withPathMoved(addon, () => {
    writeFileSync(addon, 'half a download');
    expect(load).toThrow(/cannot load \/.*\.node .*Reinstall/);
  });
});

test.each([
  ['cjs', []],
  ['esm', ['--external:@haft/tools']],
])("esbuild's %s bundle runs a confined command", (format, setting) => {
  const bundle = `out/bundle.${format === 'esm' ? 'mjs' : 'cjs'}`;
  const args = ['sandboxed.mjs', '--bundle', '--platform=node', `--format=${format}`, `--outfile=${bundle}`];
  output(`${repository}/node_modules/.bin/esbuild`, [...args, ...setting], { cwd });
  expect(output('node', [bundle], { cwd })).toBe('passed\n');
});

test('a program compiled by Bun runs a confined command with no node_modules, and clears up', () => {
  output(process.execPath, ['build', '--compile', 'sandboxed.mjs', '--outfile', 'out/program'], { cwd });
  const TMPDIR = mkdtempSync(`${scratch}/tmp-`);
  withPathMoved(`${cwd}/node_modules`, () => {
    expect(output(`${cwd}/out/program`, [], { cwd, env: { ...env, TMPDIR } })).toBe('passed\n');
  });
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith('haft'))).toEqual([]);
});
