// A host that has run out of descriptors or threads just when its first call comes.

import { describe, expect, test } from 'bun:test';
import { chmodSync } from 'node:fs';
import { isRoot, nodeArguments, output } from './support/program.ts';
import { folder } from './support/project.ts';

const FILES = {
  'a.txt': 'needle\n',
  'src/b.txt': 'needle\n',
  'src/deep/c.txt': 'needle\n',
  '.gitignore': 'skipped\n',
  skipped: 'needle\n',
};

/** Each call, with a function that gives what matters of its result. */
const CALLS = `{
  read: [{ file_path: 'a.txt' }, ({ text }) => text],
  grep: [{ pattern: 'needle' }, ({ data }) => data.files.sort().join()],
  glob: [{ pattern: '**/*.txt' }, ({ data }) => data.files.sort().join()],
  ls: [{ depth: 3 }, ({ data }) => data.entries.length],
  write: [{ file_path: 'new/file', content: 'x' }, () => fs.readFileSync('new/file', 'utf8')],
  bash: [{ command: 'cat a.txt' }, ({ data }) => data.stdout],
}`;
const RIGHT = {
  read: '1\tneedle',
  grep: 'a.txt,src/b.txt,src/deep/c.txt',
  glob: 'a.txt,src/b.txt,src/deep/c.txt',
  ls: 7,
  write: 'x',
  bash: 'needle\n',
};

/** Each defines `leave(count)`, after which only that many are to be had, and `relieve()`. */
const SHORTAGE_SOURCES = {
  descriptors: `
    const held = [];
    const leave = (count) => {
      try { for (;;) held.push(fs.openSync('/dev/null')); } catch {}
      for (const descriptor of held.splice(0, count)) fs.closeSync(descriptor);
    };
    const relieve = () => held.splice(0).forEach((descriptor) => fs.closeSync(descriptor));`,
  // The limit counts a user's threads and does not bind root. A shell that was started before sets it.
  threads: `
    const shell = spawn('sh', ['-c', 'while read limit; do prlimit --pid $PPID --nproc=$limit:; echo; done']);
    const limit = (count) => { shell.stdin.write(count + '\\n'); return once(shell.stdout, 'data'); };
    const leave = (count) => limit(count === 0 ? 1 : fs.readdirSync('/proc/self/task').length + 1 + count);
    const usual = /Max processes +(\\w+)/.exec(fs.readFileSync('/proc/self/limits', 'utf8'))[1];
    const relieve = async () => { await limit(usual); shell.stdin.end(); };`,
};

/** Runs `main` in a new process. It gives `short` during the shortage, and `after` once that is over. */
function runShortOf(resource, main, options = '{}') {
  const cwd = folder(FILES);
  chmodSync(cwd, 0o777);
  // A user of its own, so that no other test's threads are counted.
  const user = 40_000 + (process.pid % 10_000);
  const drop =
    isRoot && resource === 'threads' ? `process.setgroups([]); process.setgid(${user}); process.setuid(${user});` : '';
  const source = `
    import fs from 'node:fs';
    import { spawn } from 'node:child_process';
    import { once } from 'node:events';
    const make = () => haft.createWorkspace({ readBeforeWrite: false, ...${options} });
    const calls = ${CALLS};
    const outcome = async (workspace, tool) => {
      let result;
      for await (result of workspace.call(tool, calls[tool][0]));
      return result;
    };
    const gist = (tool, result) => (result.status === 'ok' ? calls[tool][1](result) : result.code + ': ' + result.text);
    ${main.includes('make()') ? 'make();' : ''}
    ${drop}
    ${SHORTAGE_SOURCES[resource]}
    console.log(JSON.stringify(await (async () => { ${main} })()));`;
  return JSON.parse(output('prlimit', ['--nofile=200', 'node', ...nodeArguments(source)], { cwd }));
}

describe.each(['descriptors', 'threads'])('with no free %s', (resource) => {
  test.each(['{}', "{ gate: () => ({ action: 'allow' }) }"])(
    'the first call is `io`, and the next works: %s',
    (options) => {
      const main = `
      const workspace = make();
      await leave(0);
      const short = await outcome(workspace, 'write');
      await make().close();
      await relieve();
      const after = await outcome(workspace, 'read');
      return [short.code, gist('read', after), fs.existsSync('new')];`;
      expect(runShortOf(resource, main, options)).toEqual(['io', RIGHT.read, false]);
    },
  );
});

test('a ready instance that cannot load the addon gives `io`, and works afterwards', () => {
  const main = `
    await leave(0);
    const short = await haft.read.execute(calls.read[0]);
    await relieve();
    return [short.code, gist('read', await haft.read.execute(calls.read[0]))];`;
  expect(runShortOf('descriptors', main)).toEqual(['io', RIGHT.read]);
});

test.each([1, 2])('with only %i free threads the first call is `io`, never runs, and the next works', (count) => {
  const main = `
    const workspace = make();
    await leave(${count});
    const short = await outcome(workspace, 'write');
    await relieve();
    const after = await outcome(workspace, 'read');
    await workspace.close();
    return [short.code, gist('read', after), fs.existsSync('new')];`;
  expect(runShortOf('threads', main)).toEqual(['io', RIGHT.read, false]);
});

test.each(Object.keys(RIGHT))(
  '%s is right or `io` with any few descriptors, and leaves its workspace whole',
  (tool) => {
    const main = `
    const found = [];
    // With the threads started, even no descriptor at all gets as far as the tool.
    await outcome(make(), 'read');
    for (let count = 0; count < ${tool === 'bash' ? 32 : 14}; count++) {
      const workspace = make();
      fs.rmSync('new', { recursive: true, force: true });
      await leave(count);
      const short = await outcome(workspace, '${tool}');
      await relieve();
      found.push({ count, short: gist('${tool}', short), after: gist('${tool}', await outcome(workspace, '${tool}')) });
      ${tool === 'bash' ? 'found.at(-1).tier = (await workspace.capabilities()).tier;' : ''}
      await workspace.close();
    }
    return found;`;
    const found = runShortOf('descriptors', main);
    const isWrong = ({ short, after, tier }) =>
      after !== RIGHT[tool] ||
      (short !== RIGHT[tool] && !String(short).startsWith('io: ')) ||
      tier !== found.at(-1).tier;
    expect(found.filter(isWrong)).toEqual([]);
    expect([found[0].short.slice(0, 3), found.at(-1).short]).toEqual(['io:', RIGHT[tool]]);
  },
);
