import { describe, expect, onTestFinished, test } from 'bun:test';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, chmodSync, linkSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createWorkspace } from '../dist/index.mjs';
import { output, runNode, runNodeUnprivileged, runNodeWithMounts } from './support/program.ts';
import { folder, link, project, succeeded } from './support/project.ts';

const always = { limits: { indexMinFiles: 1 } };
/** A megabyte in which nothing is ever found. */
const HAY = Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`hay/${n}`, 'only hay here\n'.repeat(1500)]));

/** A project whose index is ready, and whose files are old enough for their times to be trusted. */
async function indexed(files, options = {}) {
  const made = project(files, { ...always, ...options });
  await Bun.sleep(60);
  await made.workspace.warm();
  const find = async (pattern, more = {}) => (await made.ok('grep', { pattern, ...more })).data.files.sort();
  return { ...made, find };
}

/** Source for a program that can see what its own searches do. */
const PROBES = `
  import * as fs from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  const bytesRead = () => Number(fs.readFileSync('/proc/self/io', 'utf8').match(/rchar: (\\d+)/)[1]);
  const search = async (workspace, input) => {
    const before = bytesRead();
    const { data, text } = await workspace.call('grep', input);
    return { files: data.files.sort(), text, read: bytesRead() - before };
  };
  const threads = (name) => fs.readdirSync('/proc/self/task').flatMap((id) => {
    try { return [fs.readFileSync('/proc/self/task/' + id + '/stat', 'utf8')]; } catch { return []; }
  }).filter((stat) => stat.includes('(' + name + ')'));
  const until = async (holds) => {
    for (let tries = 0; !(await holds()); tries++) {
      if (tries === 4000) throw new Error('never: ' + holds);
      await sleep(5);
    }
  };
  const print = (value) => console.log(JSON.stringify(value));
  const always = ${JSON.stringify(always)};
`;
const probe = (cwd, source, options = {}) => runNode(PROBES + source, { cwd, ...options });

describe('what it saves', () => {
  test('files are not read for a pattern whose literals they lack', () => {
    const inputs = [
      { pattern: 'NeedleCase' },
      { pattern: 'needlecase|pincushion', ignore_case: true },
      { pattern: 'Need\\w+Case\\(' },
      { pattern: 'Nee[a-d]le(Case|Box)?' },
      { pattern: 'ИГОЛКА', ignore_case: true },
      { pattern: '縫い針' },
      { pattern: 'Case(', literal: true },
      { pattern: 'NeedleCase.*иголка', multiline: true },
      { pattern: 'NeedleCase', path: 'hay' },
      { pattern: 'NeedleCase', include_ignored: true },
    ];
    const results = probe(
      folder({ ...HAY, 'hay/found': 'NeedleCase(\nиголка 縫い針\n' }),
      `const workspace = haft.createWorkspace(always);
      await workspace.warm();
      const results = [];
      for (const input of ${JSON.stringify([...inputs, { pattern: '\\w\\(' }])}) results.push(await search(workspace, input));
      print(results);`,
    );
    expect(results.map(({ files }) => files)).toEqual(results.map(() => ['hay/found']));
    expect(results.pop().read).toBeGreaterThan(1_000_000);
    for (const [at, { read }] of results.entries()) expect(read, inputs[at].pattern).toBeLessThan(100_000);
  });

  test('only the likely part of a large file is read, and reading stops once head_limit is settled', () => {
    const [part, first] = probe(
      folder({ ...HAY, large: `${'straw\n'.repeat(500_000)}a needle\n${'straw\n'.repeat(500_000)}` }),
      `const workspace = haft.createWorkspace(always);
      for (let n = 0; n < 500; n++) fs.writeFileSync('hay/more' + n, 'only hay here\\n'.repeat(1500));
      await workspace.warm();
      print([await search(workspace, { pattern: 'needle' }), await search(workspace, { pattern: 'only hay', head_limit: 2 })]);`,
    );
    expect(part.files).toEqual(['large']);
    expect(part.read).toBeLessThan(300_000);
    expect(first.text).toContain('1-2 of over 2 files');
    expect(first.read).toBeLessThan(2_000_000);
  });
});

describe('its life', () => {
  test('the first search starts it, all workspaces on the folder share it, and it ends with the last', () => {
    const result = probe(
      folder(HAY),
      `const [first, second] = [haft.createWorkspace(always), haft.createWorkspace(always)];
      const cold = await search(first, { pattern: 'needle' });
      await until(async () => (await search(first, { pattern: 'needle' })).read < 100_000);
      const shared = await search(second, { pattern: 'needle' });
      const updaters = threads('haft-updater').length;
      await first.close();
      const kept = await search(second, { pattern: 'needle' });
      await second.close();
      await until(() => threads('haft-updater').length + threads('haft-watch').length === 0);
      print({ cold: cold.read > 1e6, shared: shared.read < 1e5, kept: kept.read < 1e5, updaters });`,
    );
    expect(result).toEqual({ cold: true, shared: true, kept: true, updaters: 1 });
  });

  test.each([
    ['in a small tree', {}],
    ['when it is turned off', { ...always, search: { index: false } }],
    ['when not even the names fit its memory', { limits: { indexMinFiles: 1, maxIndexBytes: 1000 } }],
  ])('there is none %s', (_, options) => {
    const result = probe(
      folder({ ...HAY, found: 'needle' }),
      `const workspace = haft.createWorkspace(${JSON.stringify(options)});
      await workspace.warm();
      const { files, read } = await search(workspace, { pattern: 'needle' });
      await until(() => threads('haft-updater').length + threads('haft-watch').length === 0);
      print([files, read > 1e6]);`,
    );
    expect(result).toEqual([['found'], true]);
  });

  test('files past the memory cap are scanned', () => {
    const words = (n) => Array.from({ length: 3000 }, (_, at) => (at * 7919 + n * 104_729).toString(36)).join(' ');
    const { absent, present } = probe(
      folder(Object.fromEntries(Array.from({ length: 60 }, (_, n) => [`f${n}`, `${words(n)}\nA NEEDLE\n`]))),
      `const workspace = haft.createWorkspace({ limits: { indexMinFiles: 1, maxIndexBytes: 100_000 } });
      await workspace.warm();
      print({ absent: await search(workspace, { pattern: 'A PINCUSHION' }), present: await search(workspace, { pattern: 'A NEEDLE' }) });`,
    );
    expect(present.files.length).toBe(60);
    expect(absent.read).toBeGreaterThan(present.read * 0.2);
    expect(absent.read).toBeLessThan(present.read * 0.9);
  });

  test('it is dropped when idle, and comes back', () => {
    const files = probe(
      folder(HAY),
      `const workspace = haft.createWorkspace({ limits: { indexMinFiles: 1, indexIdleTimeout: 300 } });
      await workspace.warm();
      await until(() => threads('haft-updater').length + threads('haft-watch').length === 0);
      fs.writeFileSync('new', 'needle');
      await until(async () => (await search(workspace, { pattern: 'needle' })).read < 100_000);
      print((await search(workspace, { pattern: 'needle' })).files);`,
    );
    expect(files).toEqual(['new']);
  });

  test('it reads at low priority but watches at full, writes nothing, and does not keep the program from exiting', () => {
    const { root, tree } = project({ big: 'some words to index\n'.repeat(3_000_000) });
    const before = Object.keys(tree());
    const niceness = probe(
      root,
      `await search(haft.createWorkspace(), { pattern: 'needle' });
      let stat;
      await until(() => Number((stat = threads('haft-index')[0])?.split(' ')[18]) > 0);
      await until(() => threads('haft-watch').length > 0);
      print([stat, ...threads('haft-watch')].map((stat) => Number(stat.split(' ')[18])));`,
    );
    expect(niceness).toEqual([10, 0]);
    expect(Object.keys(tree())).toEqual(before);
  });

  test('an abort ends the threads of a search, long before they would have finished', () => {
    const text = `${'ĉu ŝi ĝin '.repeat(20)}\n`.repeat(8000);
    const result = probe(
      folder(Object.fromEntries(Array.from({ length: 48 }, (_, n) => [`d${n}/f`, text]))),
      `const workspace = haft.createWorkspace(always);
      await workspace.warm();
      const controller = new AbortController();
      const before = bytesRead();
      const call = workspace.call('grep', { pattern: '\\\\b\\\\w+\\\\b\\\\s\\\\w{9}' }, { abortSignal: controller.signal });
      await until(() => bytesRead() - before > 300_000);
      controller.abort();
      const { code } = await call;
      await until(() => threads('haft-search').length === 0);
      print({ code, read: bytesRead() - before });`,
    );
    expect(result.code).toBe('aborted');
    expect(result.read).toBeLessThan(text.length * 12);
  });

  test('a wrong option is named', () => {
    expect(() => createWorkspace({ search: { verify: 'often' } })).toThrow('search.verify');
  });
});

test('each workspace sees only what its own policy allows', async () => {
  const { root, find } = await indexed({ 'open/a': 'needle', 'open/b.pem': 'needle', 'secret/c': 'needle' });
  for (const policy of [{ denyRead: ['secret', '*.pem'] }, { allowRead: ['open/a'] }]) {
    await using narrow = createWorkspace({ cwd: root, ...policy });
    expect(succeeded(await narrow.call('grep', { pattern: 'needle' })).data.files).toEqual(['open/a']);
    expect(succeeded(await narrow.call('glob', { pattern: '*' })).data.files).toEqual(['open/a']);
  }
  expect((await find('needle')).length).toBe(3);
});

describe('a change is in the very next answer', () => {
  test('from the tools, a command, and git', async () => {
    const { ok, find, root, workspace } = await indexed({ a: 'first\n' });
    const git = (...args) =>
      output('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: root });
    git('init', '-q');
    git('add', '.');
    git('commit', '-qm', 'first');
    await ok('read', { file_path: 'a' });
    await workspace.warm();
    await ok('edit', { file_path: 'a', old_string: 'first', new_string: 'second' });
    expect(await find('second')).toEqual(['a']);
    await workspace.warm();
    await ok('bash', { command: 'echo third >> a; mkdir -p d/e; echo third > d/e/f' });
    expect(await find('third')).toEqual(['a', 'd/e/f']);
    await workspace.warm();
    git('checkout', '-q', '.');
    expect(await find('first')).toEqual(['a']);
    appendFileSync(join(root, '.git/info/exclude'), 'd/\n');
    expect(await find('third')).toEqual([]);
  });

  test('to ignore files above the folder or behind a link, and to the folder itself', async () => {
    const outer = folder({
      rules: '',
      'in/.ignore': link('../rules'),
      'in/a': 'needle',
      'in/b': 'needle',
      'other/c': 'needle',
    });
    const { find } = await indexed({}, { cwd: join(outer, 'in'), allowRead: [outer] });
    writeFileSync(join(outer, '.gitignore'), 'a');
    expect(await find('needle')).toEqual(['b']);
    writeFileSync(join(outer, 'rules'), 'b');
    expect(await find('needle')).toEqual([]);
    rmSync(join(outer, 'in'), { recursive: true });
    renameSync(join(outer, 'other'), join(outer, 'in'));
    expect(await find('needle')).toEqual(['c']);
  });

  test('through a memory mapping, again and again', async () => {
    const { find, path, workspace } = await indexed({ mapped: 'nothing' });
    const script = `import mmap, sys
with open(sys.argv[1], 'r+b') as file: view = mmap.mmap(file.fileno(), 0)
for line in sys.stdin: view[:7] = line[:7].encode(); print(flush=True)`;
    const writer = spawn('python3', ['-c', script, path('mapped')]);
    onTestFinished(() => void writer.kill());
    for (const word of ['needles', 'thimble', 'bobbins']) {
      writer.stdin.write(`${word}\n`);
      await once(writer.stdout, 'data');
      expect(await find(word)).toEqual(['mapped']);
      await workspace.warm();
    }
  });

  test('through a hard link that is gone again', async () => {
    const { find, path } = await indexed({ a: 'hay\n' });
    linkSync(path('a'), path('b'));
    appendFileSync(path('b'), 'needle');
    rmSync(path('b'));
    expect(await find('needle')).toEqual(['a']);
  });

  test("through a new hard link from outside, with verify: 'stat'", async () => {
    const { find, path } = await indexed({ a: 'hay\n' }, { search: { verify: 'stat' } });
    const outside = join(folder(), 'b');
    linkSync(path('a'), outside);
    appendFileSync(outside, 'needle');
    expect(await find('needle')).toEqual(['a']);
  });

  test('from a mount', () => {
    const files = runNodeWithMounts(
      '',
      `${PROBES} const workspace = haft.createWorkspace(always);
      await workspace.warm();
      (await import('node:child_process')).execSync('mount -t tmpfs none d && echo needle > d/new');
      print((await search(workspace, { pattern: 'needle' })).files);`,
      { cwd: folder({ 'd/old': 'needle' }) },
    );
    expect(files).toEqual(['d/new']);
  });

  test('to permissions', () => {
    const root = folder();
    chmodSync(root, 0o777);
    const [closed, opened] = runNodeUnprivileged(
      `${PROBES} const workspace = haft.createWorkspace({ ...always, sandbox: false });
      const text = async () => (await workspace.call('grep', { pattern: 'needle' })).text;
      fs.mkdirSync('d');
      for (const name of ['d/a', 'b']) fs.writeFileSync(name, name === 'b' ? 'hay' : 'needle');
      await workspace.warm();
      for (const name of ['d', 'b']) fs.chmodSync(name, 0);
      const closed = await text();
      for (const name of ['d', 'b']) fs.chmodSync(name, 0o777);
      print([closed, await text()]);`,
      { cwd: root },
    );
    expect(closed).toContain('Could not read 2 paths');
    expect(opened).toBe('d/a');
  });
});

describe('files that read decodes', () => {
  const utf16 = (text) => Buffer.from(text, 'utf16le');
  const french = 'Le garçon a préféré un café très chaud à côté de la fenêtre.';
  const japanese = '82b182ea82cd93fa967b8cea82cc95b68fcd82c582b78142938c8b9e82c991e58a7782aa82a082e882dc82b78142';
  const files = {
    'utf16le.txt': utf16(`\ufeffone\r\n${french}\r\n`),
    'utf16be.txt': utf16(`\ufeffone\n${french}\n`).swap16(),
    'unmarked.txt': utf16(`one\n${french}\n`),
    'utf32.txt': Buffer.from(Uint32Array.from(`\ufeffone\n${french}\n`, (c) => c.codePointAt(0)).buffer),
    'bom.txt': `\ufeffone\n${french}\n`,
    'latin1.txt': Buffer.from(`one\n${french}\n`, 'latin1'),
    'old-mac.txt': `one\r${french}\r`,
    'late-latin1.txt': Buffer.from(`one${' filler'.repeat(20_000)}\n${french}\n`, 'latin1'),
    'long-utf16.txt': utf16(`\ufeffone${' 😀'.repeat(30_001)}\n${french}\n`),
  };

  test.each([true, false])('are searched as read shows them, with index: %p', async (index) => {
    const { ok, find } = await indexed({ ...files, 'sjis.txt': Buffer.from(japanese, 'hex') }, { search: { index } });
    const names = Object.keys(files).sort();
    const { data } = await ok('grep', { pattern: 'PRÉFÉRÉ', ignore_case: true, output_mode: 'content' });
    expect(data.matches).toEqual(names.map((path) => ({ path, line: 2, text: french })));
    expect(await find('^one\\b')).toEqual(names);
    expect(await find('日本語の文章')).toEqual(['sjis.txt']);
  });
});

describe('it equals a scan, whatever changes', () => {
  const churn = (settings) => [
    join(import.meta.dir, 'support/churn.ts'),
    JSON.stringify({ root: folder(), ...settings }),
  ];
  const expectRuledOut = ({ found, indexRead, scanRead }) => {
    expect(found).toBeGreaterThan(50);
    expect(indexRead).toBeLessThan(scanRead * 0.8);
  };

  test.each([1, 2, 3])('seed %i', (seed) => {
    const result = JSON.parse(output(process.execPath, churn({ seed, steps: 150 })));
    expectRuledOut(result);
    expect(result.watches).toBeGreaterThan(1);
  });

  test('when the queue of events overflows', () => {
    expectRuledOut(JSON.parse(output(process.execPath, churn({ seed: 5, steps: 100, overflowEvery: 20 }))));
  });

  // The limit is that of a user namespace of the program's own.
  test.each([0, 3])('with %i watches to be had', (limit) => {
    const script = `echo ${limit} > /proc/sys/user/max_inotify_watches; exec "$@"`;
    const result = JSON.parse(
      output('unshare', [
        '--user',
        '--map-root-user',
        'sh',
        '-ec',
        script,
        'sh',
        process.execPath,
        ...churn({ seed: 6 + limit, steps: 100 }),
      ]),
    );
    expectRuledOut(result);
    expect(result.watches).toBeLessThanOrEqual(limit);
  });
});
