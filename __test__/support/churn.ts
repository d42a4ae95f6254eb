// A program that changes a tree at random, with no pauses, and every few changes puts the same queries to an index and
// to a scan. It fails if they ever differ.

import { deepStrictEqual, strictEqual } from 'node:assert';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { createWorkspace } from '../../dist/index.mjs';
import { seeded } from './random.ts';
import { ripgrep } from './ripgrep.ts';

const WORDS =
  'alpha Alpha BRAVO charlie_7 delta( échos ÉCHOS foxtrot Straße ſtrange \u212Aelvin ΟΔΟΣ οδος 漢字 x zulu'.split(' ');
const FOLDERS = ['a', 'b', 'build', '.hidden'];
const NAMES = ['x.ts', 'y.log', 'z', 'w.py', 'keep.log'];
const IGNORE_FILES = ['.gitignore', '.ignore', '.git/info/exclude'];
const RULES = ['*.log', '!keep.log', 'build/', '/z', 'a/**/*.py', '!b', 'b/b', '# note'];
/** The errors that a random change may fail with. */
const EXPECTED_ERRORS = ['ENOENT', 'EEXIST', 'ENOTEMPTY', 'EINVAL', 'EISDIR', 'ENOTDIR'];

const bytesRead = () => Number(fs.readFileSync('/proc/self/io', 'utf8').match(/rchar: (\d+)/)[1]);

async function churn({ root, seed, steps, overflowEvery }) {
  const random = seeded(seed);
  const changes = randomChanger(root, random);
  const [indexed, scanning] = [{ limits: { indexMinFiles: 1 } }, { search: { index: false } }].map((options) =>
    createWorkspace({ cwd: root, sandbox: false, ...options }),
  );
  const totals = { found: 0, indexRead: 0, scanRead: 0, watches: 0 };
  const compare = async (tool, input, label) => {
    const marks = [bytesRead()];
    const actual = await indexed.call(tool, input);
    marks.push(bytesRead());
    const expected = await scanning.call(tool, input);
    totals.indexRead += marks[1] - marks[0];
    totals.scanRead += bytesRead() - marks[1];
    deepStrictEqual({ label, tool, input, ...actual }, { label, tool, input, ...expected });
    totals.found += Number((actual.data?.files ?? actual.data?.matches ?? actual.data?.counts)?.length > 0);
    return actual.data;
  };

  for (let count = 0; count < 60; count++) changes.make('write');
  for (let step = 0; step < steps; step++) {
    // Only a file that the index has read can go stale in it.
    if (step === 0 || random.chance(50)) await indexed.warm();
    if (step % overflowEvery === 1) overflowEventQueue(root, changes.newWord(), random.pick(changes.entries('file')));
    const made = [0, ...random.times(4, () => 0)].map(() => changes.make());
    const label = `seed ${seed}, step ${step}, after ${made}`;
    await compare('grep', { pattern: changes.recentWords().join('|') }, label);
    await compare(...randomQuery(random, changes), label);
    const { files } = await compare('glob', { pattern: '*', head_limit: 0 }, label);
    changes.listed.splice(0, Infinity, ...files.toSorted());
  }
  for (const fd of fs.readdirSync('/proc/self/fdinfo')) totals.watches += watchesOf(fd);
  return totals;
}

/** Another thread may close a descriptor after it was listed. */
function watchesOf(fd) {
  try {
    return fs.readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8').split('inotify wd:').length - 1;
  } catch (error) {
    if (error.code === 'ENOENT') return 0;
    throw error;
  }
}

/** Stops this process, causes more events than inotify's queue holds, rewrites `file`, and lets the process go on. */
function overflowEventQueue(root, word, file) {
  const script = `
    const fs = require('node:fs');
    const [root, word, file] = process.argv.slice(1);
    process.kill(process.ppid, 'SIGSTOP');
    try {
      for (let left = Number(fs.readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8')); left > 0; left--)
        fs.closeSync(fs.openSync(root));
      fs.writeFileSync(file, word);
      fs.mkdirSync(root + '/' + word);
      fs.writeFileSync(root + '/' + word + '/z', word);
    } finally {
      process.kill(process.ppid, 'SIGCONT');
    }`;
  execFileSync('node', ['-e', script, root, word, file]);
  strictEqual(fs.readFileSync(file, 'utf8'), word);
}

function randomChanger(root, { below, pick, chance, times }) {
  const newWords = [];
  const handles = [];
  const listed = [];
  /** A word that no file has had, so that a stale index cannot find it by luck. */
  const newWord = () => {
    const word = `Q${(36 ** 5 + below(36 ** 5)).toString(36)}J`;
    newWords.push(word);
    return word;
  };
  const lines = (most) => times(most, () => `${times(2, () => pick(WORDS)).join(' ')}\n`).join('');
  const filler = () => (chance(6) ? 'padding\n'.repeat(9000 + below(9000)) : '.\n'.repeat(400));
  const content = () => {
    const text = `${lines(2)}${filler()}${newWord()}\n${chance(5) ? '\0' : ''}${lines(2)}`;
    return chance(85) ? text : Buffer.from(chance(50) ? text : `\ufeff${text}`, pick(['latin1', 'utf16le']));
  };
  const entries = (kind, folder = root) =>
    fs
      .readdirSync(folder, { withFileTypes: true })
      .flatMap((entry) => {
        const path = join(folder, entry.name);
        if (entry.name === '.git') return [];
        if (entry.isDirectory()) return [...(kind === 'folder' ? [path] : []), ...entries(kind, path)];
        return kind === 'file' && entry.isFile() ? [path] : [];
      })
      .sort();
  const randomEntry = (kind) => pick(entries(kind)) ?? join(root, 'missing');
  const randomPath = (name) => {
    const path = join(root, ...times(3, () => pick(FOLDERS)), name);
    fs.mkdirSync(dirname(path), { recursive: true });
    return path;
  };
  const kinds = {
    write: () => fs.writeFileSync(randomPath(pick(NAMES)), content()),
    another: () => kinds.write(),
    rewriteInDisguise() {
      const file = randomEntry('file');
      fs.utimesSync(file, 1e9, 1e9);
      if (fs.statSync(file).size >= 8) fs.writeFileSync(file, newWord(), { flag: 'r+' });
      fs.utimesSync(file, 1e9, 1e9);
    },
    save() {
      const file = randomEntry('file');
      fs.writeFileSync(`${file}~`, content());
      fs.renameSync(`${file}~`, file);
    },
    open: () => handles.push(fs.openSync(randomEntry('file'), 'a')),
    append: () =>
      handles.forEach((handle) => {
        fs.writeSync(handle, `${newWord()}\n`);
      }),
    close: () => handles.length > 2 && fs.closeSync(handles.shift()),
    rename: () => fs.renameSync(randomEntry('file'), randomPath(pick(NAMES))),
    remove: () => fs.rmSync(randomEntry('file')),
    moveFolder: () => fs.renameSync(randomEntry('folder'), randomPath(pick(FOLDERS))),
    removeFolder: () => chance(20) && fs.rmSync(randomEntry('folder'), { recursive: true }),
    symlink: () => fs.symlinkSync(randomEntry(pick(['file', 'folder'])), randomPath('link')),
    // Only in a watched folder: a new link in an ignored one is a change that events cannot show.
    hardLink() {
      const visible = new Set(ripgrep(root, '--files', '--no-ignore-parent', '--no-ignore-global'));
      const path = join(root, dirname(pick(listed.filter((file) => visible.has(file))) ?? '.'), pick(NAMES));
      fs.linkSync(randomEntry('file'), path);
      if (chance(30)) handles.push(fs.openSync(path, 'a'));
      if (chance(60)) fs.appendFileSync(path, newWord());
      if (chance(50)) fs.rmSync(path);
    },
    ignore: () => fs.writeFileSync(randomPath(pick(IGNORE_FILES)), times(2, () => pick(RULES)).join('\n')),
  };
  let reported = 0;
  return {
    entries,
    listed,
    newWord,
    someWord: () => pick(chance(50) ? newWords : WORDS),
    recentWords() {
      const words = newWords.slice(Math.min(reported, newWords.length - 1));
      reported = newWords.length;
      return words;
    },
    make(kind = pick(Object.keys(kinds))) {
      try {
        kinds[kind]();
      } catch (error) {
        if (!EXPECTED_ERRORS.includes(error.code)) throw error;
      }
      return kind;
    },
  };
}

/** A tool's name and its input. */
function randomQuery({ below, pick, chance, times }, { someWord }) {
  const maybe = (percent, value) => (chance(percent) ? value : undefined);
  const glob = pick(['*.log', '*.{ts,py}', 'a/**', '*/z', '!b', 'z']);
  const common = { path: maybe(20, pick(FOLDERS)), head_limit: maybe(30, below(4)), include_ignored: maybe(10, true) };
  if (chance(15)) return ['glob', { pattern: glob, ...common }];
  const vary = (character) => {
    const plain = character.replace('(', '\\(');
    return chance(85)
      ? plain
      : pick(['.', '\\w', `[${plain}q]`, `${plain}+`, `${plain}?`, `(${plain}|yy)`, `${plain}{1,2}`]);
  };
  const term = () => [...someWord()].map(vary).join('');
  const multiline = maybe(20, true);
  const pattern = term() + times(1, () => pick(['|', '|', '.*', '\\s+', multiline ? '\\n' : ' ']) + term()).join('');
  const output_mode = pick(['files_with_matches', 'content', 'count']);
  return ['grep', { pattern, multiline, output_mode, ignore_case: maybe(40, true), glob: maybe(15, glob), ...common }];
}

console.log(JSON.stringify(await churn(JSON.parse(process.argv[2]))));
