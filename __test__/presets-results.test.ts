// The presets give their suites' own results, and say when something is left out.

import { describe, expect, onTestFinished, test } from 'bun:test';
import { agentDevLabTools, anthropicTools, dexTools, openaiTools } from '../dist/presets/index.mjs';
import { picture } from './support/pictures.ts';
import { folder, project } from './support/project.ts';

function serve(fetch) {
  const server = Bun.serve({ hostname: '127.0.0.1', port: 0, fetch });
  onTestFinished(() => server.stop(true));
  return server.url.href;
}

const finished = (stdout, exitCode = 0) => ({ done: true, stdout, stderr: '', exitCode, truncated: false });
const APP = '<nav><a href="/">Home</a></nav><main></main><script src="/app.js"></script>';
const MINIFIED = `${'x'.repeat(5000)}hit${'x'.repeat(5000)}\n`;

describe.each([agentDevLabTools, anthropicTools, dexTools, openaiTools].map((preset) => [preset.name, preset]))(
  '%s',
  (_, preset) => {
    test("a failed lookup throws, and never opens the process's own folder", () => {
      expect(() => preset({ cwd: undefined })).toThrow('`cwd`');
      expect(() => preset({ workspace: undefined })).toThrow('`workspace`');
    });

    test('a signature throws, since the preset sets its own', () => {
      expect(() => preset({ cwd: folder(), bash: { signature: { name: 'run' } } })).toThrow('`bash.signature`');
    });

    test('has no tool that the options leave out', () => {
      const off = ['read', 'write', 'edit', 'multiEdit', 'insert', 'applyPatch', 'glob', 'grep', 'bash', 'describeEnv'];
      expect(preset({ cwd: folder(), ...Object.fromEntries(off.map((key) => [key, false])) })).toEqual({});
    });
  },
);

describe('agentDevLabTools', () => {
  test('grep takes a fixed string, leaves hidden files out, and answers as rg does', async () => {
    const text = 'callx arr0\ncall(x) arr[0]\n';
    const cwd = folder({ 'src/a.js': text, '.env': text, '.github/b.yml': text });
    const { grep } = agentDevLabTools({ cwd });
    const hit = '2:call(x) arr[0]\n';
    for (const pattern of ['call(x)', 'arr[0]', 'call('])
      expect(await grep.execute({ pattern })).toEqual(finished(`${cwd}/src/a.js:${hit}`));
    expect(await grep.execute({ pattern: 'c.llx' })).toEqual(finished('', 1));
    expect(await grep.execute({ pattern: '(x)', path: '.github' })).toEqual(finished(`${cwd}/.github/b.yml:${hit}`));
    expect(await grep.execute({ pattern: '(x)', path: 'src/a.js' })).toEqual(finished(hit));
  });

  test('glob leaves hidden files out, and answers as rg does', async () => {
    const cwd = folder({ 'src/a.js': '', '.cache/b.js': '' });
    const { glob } = agentDevLabTools({ cwd: (context) => context.cwd });
    const updates = await Array.fromAsync(glob.execute({ pattern: '*.js' }, { context: { cwd } }));
    expect(updates).toEqual([finished(`${cwd}/src/a.js\n`)]);
    expect(await glob.execute({ pattern: '*.c' }, { context: { cwd } })).toMatchObject({ stdout: '', exitCode: 1 });
  });

  test('a search says when it left out results, or a part of a line', async () => {
    const { grep, glob } = agentDevLabTools({
      cwd: folder({ many: 'one\n'.repeat(300), minified: MINIFIED }),
      limits: { globResults: 1 },
    });
    const runs = [grep.execute({ pattern: 'one' }), grep.execute({ pattern: 'hit' }), glob.execute({ pattern: '*' })];
    for (const run of runs) expect(await run).toMatchObject({ done: true, exitCode: 0, truncated: true });
  });

  test('bash, grep and glob give async generators', async () => {
    const { bash, grep, glob } = agentDevLabTools({ cwd: folder({ a: 'one' }) });
    for (const run of [
      bash.execute({ command: 'true' }),
      grep.execute({ pattern: 'one' }),
      glob.execute({ pattern: 'a' }),
    ]) {
      expect(await run.next()).toMatchObject({ done: false, value: { done: true, exitCode: 0 } });
      expect(await run.return()).toEqual({ done: true, value: undefined });
    }
  });

  test('progress that lacks the start of the output says so', async () => {
    const stop = new AbortController();
    const { bash } = agentDevLabTools({ cwd: folder() });
    const run = bash.execute({ command: 'seq 3000; sleep 60' }, { abortSignal: stop.signal });
    for await (const update of run) {
      if (!update.stdout?.endsWith('3000\n')) continue;
      expect(update).toMatchObject({ done: false, truncated: true });
      stop.abort();
    }
    expect((await run).code).toBe('aborted');
  });

  test('editFile gives the size of the file', async () => {
    const { editFile } = agentDevLabTools({ cwd: folder({ a: 'one two' }) });
    expect(await editFile.execute({ path: 'a', find: 'two', replace: 'é' })).toEqual({ bytesWritten: 6 });
  });

  test('fetchUrl gives a page whole, with its redirects', async () => {
    const image = await picture(8, 8).png().toBuffer();
    const url = serve((request) => {
      const answers = {
        '/': () => Response.redirect('/page'),
        '/page': () => new Response('<h1>Hi</h1>', { headers: { 'content-type': 'text/html' } }),
        '/long': () => new Response('x'.repeat(200_000)),
        '/app': () => new Response(APP, { headers: { 'content-type': 'text/html' } }),
        '/none': () => new Response(null, { status: 204 }),
        '/image': () => new Response(image, { headers: { 'content-type': 'image/png' } }),
      };
      return answers[new URL(request.url).pathname]();
    });
    const { fetchUrl } = agentDevLabTools({ network: { allowedUrls: [`${url}**`] } });
    const get = (path) => fetchUrl.execute({ url: url + path });
    expect(await get('')).toEqual({
      url: `${url}page`,
      status: 200,
      contentType: 'text/html',
      content: expect.stringMatching(/^# Hi\s*$/),
      markdown: true,
      truncated: false,
      redirects: [`${url}page`],
    });
    const long = await get('long');
    expect([long.content.length, long.markdown, long.truncated, long.redirects]).toEqual([200_000, false, false, []]);
    expect(await get('none')).toMatchObject({ status: 204, contentType: null, content: '' });
    expect((await get('app')).needsScripts).toBe(true);
    expect((await get('image')).code).toBe('binary');
  });

  test('a RegExp in allowedUrls must match the whole URL, and opens only a host that it spells out', async () => {
    const url = serve(() => new Response('hi'));
    const get = async (pattern, path) => {
      const { fetchUrl } = agentDevLabTools({ network: { allowedUrls: [pattern] } });
      const { content, code } = await fetchUrl.execute({ url: url + path });
      return content ?? code;
    };
    const docs = /http:\/\/127\.0\.0\.1:\d+\/docs\/.*/;
    expect([await get(docs, 'docs/a'), await get(docs, 'admin/docs/a'), await get(/.*/, 'docs/a')]).toEqual([
      'hi',
      'denied',
      'denied',
    ]);
  });

  test("describeWorkspaceEnv has the suite's three parts", async () => {
    const cwd = folder();
    const paths = { allowRead: '**', allowWrite: [cwd], denyRead: [`${cwd}/.env`], denyWrite: [] };
    const options = { cwd, allowRead: ['**'], denyRead: ['.env'], maxWriteBytes: 9, limits: { commandTimeout: 5 } };
    const network = { allowedDomains: ['example.com'], deniedDomains: ['ads.example.com'] };
    expect(await agentDevLabTools({ ...options, network }).describeWorkspaceEnv.execute({})).toEqual({
      fileAccess: { root: cwd, ...paths, maxReadBytes: 1_000_000, maxWriteBytes: 9 },
      bashAccess: {
        cwd,
        bashTimeoutMs: 5,
        backend: expect.any(String),
        ...paths,
        network: { allowNetwork: true, ...network },
      },
      webAccess: {
        allowedSchemes: ['http', 'https'],
        allowedUrls: [],
        ...network,
        allowPrivateNetwork: false,
        fetchTimeoutMs: 30_000,
        maxResponseBytes: 20_000_000,
        maxRedirects: 10,
      },
    });
    const listed = agentDevLabTools({ cwd, network: { allowedUrls: ['https://example.com/docs/**'] } });
    expect((await listed.describeWorkspaceEnv.execute({})).bashAccess.network.allowedDomains).toEqual([]);
    const offline = await agentDevLabTools({ cwd }).describeWorkspaceEnv.execute({});
    expect([Object.keys(offline), offline.bashAccess.network.allowNetwork]).toEqual([
      ['fileAccess', 'bashAccess'],
      false,
    ]);
  });
});

describe('dexTools', () => {
  test('bash flags output that was cut', async () => {
    const { bash } = dexTools({ cwd: folder() });
    expect((await bash.execute({ command: 'seq 5000' })).value).toMatchObject({ exitCode: 0, truncated: true });
  });

  test("`sandbox: false` with `allowEnv: true` gives bash the host's environment", async () => {
    process.env.MY_VAR = 'seen';
    onTestFinished(() => {
      delete process.env.MY_VAR;
    });
    const { bash } = dexTools({ cwd: folder(), sandbox: false, allowEnv: true });
    expect((await bash.execute({ command: 'echo $MY_VAR' })).value.stdout).toBe('seen\n');
  });

  test('an image that is scaled comes as JPEG, and a TIFF is refused', async () => {
    const cwd = folder({
      large: await picture(2400, 600).png().toBuffer(),
      tiff: await picture(8, 8).tiff().toBuffer(),
    });
    const { read, read_image } = dexTools({ cwd });
    for (const tool of [read, read_image]) {
      const { mediaType, image } = (await tool.execute({ path: 'large' })).value[1];
      expect([mediaType, ...image.slice(0, 2)]).toEqual(['image/jpeg', 0xff, 0xd8]);
    }
    expect((await read_image.execute({ path: 'tiff' })).value).toStartWith('Error [read_image:unsupported-image-type]');
  });

  test('a very long image comes whole, since there is no way to ask for more of it', async () => {
    const { read } = dexTools({ cwd: folder({ long: await picture(300, 6000).png().toBuffer() }) });
    expect((await read.execute({ path: 'long' })).value[0].text).toEndWith('shown at 96×1920.');
  });

  test('search reads a pattern as JavaScript does, and flags a line that was cut', async () => {
    const { search } = dexTools({ cwd: folder({ a: 'foo Foo{\n', minified: MINIFIED }) });
    const found = async (pattern) => (await search.execute({ mode: 'grep', pattern })).value.matches;
    for (const pattern of ['foo Foo{', '[^]oo'])
      expect(await found(pattern)).toEqual([{ path: 'a', line: 1, text: 'foo Foo{' }]);
    expect(await found('hit')).toMatchObject([{ path: 'minified', truncated: true }]);
  });
});

test("a choice of a preset's own may be spelled in another case", async () => {
  const { workspace } = project({ a: 'one' });
  const editor = anthropicTools({ workspace }).str_replace_based_edit_tool;
  await editor.execute({ command: 'VIEW', path: 'a' });
  expect((await editor.execute({ command: 'strReplace', path: 'a', old_str: 'one', new_str: 'two' })).status).toBe(
    'ok',
  );
  expect((await dexTools({ workspace }).search.execute({ mode: 'Find', pattern: 'a' })).value.matches).toEqual(['a']);
  const operation = { type: 'deleteFile', path: 'a' };
  expect((await openaiTools({ workspace }).apply_patch.execute({ operation })).status).toBe('completed');
});

test('a search names a file that it could not search, and says why a glob chose none', async () => {
  const files = { wide: `${'x'.repeat(3_000_000)}hit`, 'packages/a/': '' };
  const { workspace } = project(files, { limits: { maxSearchBufferBytes: 1_000_000 } });
  const { grep, glob } = agentDevLabTools({ workspace });
  const { search } = dexTools({ workspace });
  expect(await grep.execute({ pattern: 'hit' })).toMatchObject({ stderr: 'wide: cannot be read\n', exitCode: 2 });
  expect((await search.execute({ mode: 'grep', pattern: 'hit' })).value.unreadable).toEqual(['wide']);
  expect((await glob.execute({ pattern: 'packages/*' })).stderr).toContain('folder');
  expect((await search.execute({ mode: 'find', pattern: 'packages/*' })).value.hint).toContain('folder');
});
