// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are shell scripts.

import { expect, test } from 'bun:test';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { rules } from '../dist/index.mjs';
import { folder, project } from './support/project.ts';
import { seeded } from './support/random.ts';

/** Gives what the gate is told of a script, without running it. */
function inspector(options = {}) {
  let seen = {};
  const gate = (intent) => {
    seen = intent;
    return { action: 'deny' };
  };
  const { workspace } = project({}, { gate, ...options });
  return async (command) => (await workspace.call('bash', { command })) && seen;
}

const KNOWN = [
  ['git status; rm -r x', 'git status', 'rm -r x'],
  ['a | b && c || d &\ne', 'a', 'b', 'c', 'd', 'e'],
  ['(a; { b; }) |& c', 'a', 'b', 'c'],
  ['echo $(a `b`) "x $(c)" <(d)', 'echo $(a `b`) "x $(c)" <(d)', 'a `b`', 'b', 'c', 'd'],
  [`"g"it  'sta'tus \\\n -s # rm x`, 'git status -s'],
  ['\\rm "a b" \'$(c)\' *.ts', "rm 'a b' '$(c)' *.ts"],
  ['A=$(b) c >out 2>&1 d', 'A=$(b) c d > out 2>&1', 'b'],
  ['a && b > out', 'a', 'b > out'],
  ['{ a; } >> out', '>> out', 'a'],
  ['if [ -f x ]; then a; elif [[ $y == z* ]]; then b; else c; fi', '[ -f x ]', 'a', 'b', 'c'],
  ['for f in *.ts; do a "$f" ${f%.ts}; done', 'a "$f" ${f%.ts}'],
  ['for PATH in .; do a; done', 'PATH=', 'a'],
  ['while a; do b; done; case $x in y) c;; esac', 'a', 'b', 'c'],
  ['f() { rm x; }; f', 'rm x', 'f'],
  ['export A=$(b); C=1', 'export A=$(b)', 'b', 'C=1'],
  ['cat > f <<EOF && a\n$(b) $HOME\nEOF\nc', 'cat > f', 'a', 'b', 'c'],
  ["cat <<'EOF' | a\n$(b) `c`\nEOF", 'cat', 'a'],
  ["git commit -m \"$(cat <<'E'\nIt's (done)\nE\n)\"", "git commit -m \"$(cat <<'E'\nIt's (done)\nE\n)\"", 'cat'],
  ["bash -lc 'a; b'", "bash -lc 'a; b'", 'a', 'b'],
  ['time a', 'a'],
  ['find . -exec a {} \\; -name é', "find . -exec a {} ';' -name é"],
];

test('commands are seen through pipes, lists, subshells and substitutions', async () => {
  const intentOf = inspector();
  for (const [script, ...commands] of KNOWN) expect((await intentOf(script)).commands, script).toEqual(commands);
});

test('commands are null where they cannot be known', async () => {
  const intentOf = inspector();
  const scripts = [
    ...['$CMD x', '$(a) b', 'r? x', '{rm,x}', 'eval "$a"', 'command eval a', 'sh -c "$a"', 'curl x | sh', 'a "', 'a ('],
    ...['echo $((x))', 'echo ${!x}', 'echo ${x@P}', '[[ $x -eq 1 ]]', '((x))', 'echo "${x:-\'$(a)\'}"', 'r\\\nm x'],
    ...['cat <<E\n`a`\nE', 'echo `a \\`b\\``', '[ a || b ]', 'a\rb', 'trap a EXIT', '!]', 'a | time b'],
    ...[
      '$('.repeat(50_000),
      `${'('.repeat(50_000)}a${')'.repeat(50_000)}`,
      `${'a $('.repeat(9000)}${')'.repeat(9000)}`,
    ],
  ];
  for (const script of scripts) expect((await intentOf(script)).commands, script.slice(0, 40)).toBeNull();
  expect((await inspector({ bash: { shell: 'fish' } })('a')).commands).toBeNull();
});

test('so are they where bash would run the text of an argument or of a variable', async () => {
  const intentOf = inspector();
  const hidden = "'a[$(b)]'";
  const scripts = [
    ...[`git status {a['$(b)']}>/dev/null`, 'echo {PATH}>/dev/null; cat', `printf -v ${hidden} x`, `test -v ${hidden}`],
    ...[
      `[ "$x" ${hidden} ]`,
      '[ $x ]',
      `export RANDOM=${hidden}`,
      `RANDOM=${hidden}`,
      `for RANDOM in ${hidden}; do a; done`,
    ],
    ...[
      `declare -i n=${hidden}`,
      `read ${hidden}`,
      `unset ${hidden}`,
      "PS4='$(b)'; set -x; a",
      'source /dev/stdin <<< b',
    ],
    ...['. <(echo b)', 'mapfile -C b', 'jobs -x b', 'echo b | env bash', 'builtin command eval b'],
  ];
  for (const script of scripts) expect((await intentOf(script)).commands, script).toBeNull();
  expect((await intentOf("timeout 5 sh -c 'a'")).commands).toEqual(['timeout 5 sh -c a', 'a']);
  expect((await intentOf('. venv/bin/activate && [ "$a" = "$b" ] && printf "x $a"')).commands).toHaveLength(3);
});

test('of random scripts, bash runs no program that was not listed', async () => {
  const pieces = [
    ...Array(14).fill(' '),
    ...[
      'aa',
      'bb',
      'cc',
      'dd',
      'aa ',
      ' bb',
      'cc ',
      ';',
      '\n',
      '\n',
      '&&',
      '||',
      '|',
      '&',
      '(',
      ')',
      '{ ',
      '; }',
      '$(',
    ],
    ...[
      '`',
      '"',
      "'",
      '\\',
      '\\\n',
      '#',
      '$',
      '$x',
      '${x:-',
      '}',
      '<(',
      '>',
      '>&',
      '2',
      '<',
      '<<<',
      '=',
      'x=',
      '==',
      '!',
    ],
    ...[
      '[ ',
      ' ]',
      '[[ ',
      ' ]]',
      '[',
      ']',
      '<<E\n',
      "<<'E'\n",
      '<<-E\n',
      '\nE\n',
      'E',
      '\t',
      '\r',
      "$'",
      'time ',
      '-',
      '=~',
    ],
  ];
  const frames = [
    ...[
      'aa @',
      '@ bb',
      'aa; @',
      '$(@)',
      'aa $(@)',
      'aa "$(@)"',
      'aa "@"',
      'aa `@`',
      '(@)',
      '{ @; }',
      'aa <(@)',
      '@',
      '@@',
    ],
    ...['aa <<E\n@\nE\n@', "aa <<'E' @\n@\nE", 'if @; then @; fi', 'case aa in @) @;; esac', '[ @ ]', '[[ @ ]]', 'x=@'],
    ...['for x in @; do @; done', 'aa > @', 'export @', 'x=(@)', 'aa # @\n@', "aa '@'", 'aa ${x:-@}', 'aa && @ | @'],
  ];
  const intentOf = inspector();
  const known = [];
  for (let seed = 0; seed < Number(process.env.HAFT_SEEDS ?? 1500); seed++) {
    const { pick, times, chance } = seeded(seed);
    const make = (depth) =>
      depth > 0 && chance(70)
        ? pick(frames).replaceAll('@', () => make(depth - 1))
        : times(4, () => pick(pieces)).join('');
    const script = `${make(3)}\n`;
    const commands = script.trim() && (await intentOf(script)).commands;
    if (commands) known.push({ script, commands });
  }
  expect(known.length).toBeGreaterThan(200);

  // With no PATH every program is missing, and bash names each to a function.
  const cwd = folder(Object.fromEntries(known.map(({ script }, n) => [`scripts/${n}`, script])));
  const driver = `PATH=/nonexistent; command_not_found_handle() { printf '%s %s\\0' $n "$1" >> ${cwd}/log; }
    for ((n = 0; n < ${known.length}; n++)); do (. ${cwd}/scripts/$n; wait); done`;
  spawnSync('bash', ['-c', driver], { cwd: folder(), stdio: 'ignore' });
  const ran = readFileSync(`${cwd}/log`, 'utf8').split('\0').slice(0, -1);
  expect(ran.length).toBeGreaterThan(known.length / 2);
  const unlisted = ran.flatMap((entry) => {
    const [, n, name] = entry.match(/^(\d+) (.*)$/s);
    const forms = [name, `'${name.replaceAll("'", "'\\''")}'`];
    const starts = (command) => forms.some((form) => `${command} `.startsWith(`${form} `));
    const isListed = (command) =>
      starts(command) || (/^\w+=/.test(command) && forms.some((form) => command.includes(` ${form}`)));
    return known[n].commands.some(isListed) ? [] : [{ name, ...known[n] }];
  });
  expect(unlisted.slice(0, 15)).toEqual([]);
});

test('a rule allows its command and nothing more', async () => {
  const gate = rules({
    allow: ['git status', 'bash(ls:*)', 'npm', 'xargs'],
    ask: ['npm publish'],
    deny: ['rm', 'git push'],
  });
  const intentOf = inspector();
  const expected = {
    allow: ['git status', 'git  "status" -s 2>&1 >/dev/null', 'ls $(git status) | xargs wc', 'npm test && ls *.ts'],
    suspend: [
      ...[
        'git status; mv a b',
        'git statusx',
        'git status $(mv a b)',
        'git status > .bashrc',
        'GIT_PAGER=x git status',
      ],
      ...['PATH=.; ls', './ls', '$X', 'npm publish', 'npm --tag x publish', 'npm $X', 'ls | xargs rm', '{ ls; } > f'],
    ],
    deny: [
      'git status; rm -r x',
      'ls $(rm x)',
      '/bin/rm x',
      'A=1 "r"m x',
      "sh -c 'git push'",
      'npm publish; git push -f',
    ],
  };
  for (const [action, scripts] of Object.entries(expected)) {
    for (const script of scripts) expect(gate(await intentOf(script)).action, script).toBe(action);
  }
  const allButRm = rules({ allow: ['*'], deny: ['rm'] });
  const actions = ['mv a b', 'echo rm', 'sudo rm x', 'eval "$x"'].map(async (script) =>
    allButRm(await inspector()(script)),
  );
  expect((await Promise.all(actions)).map(({ action }) => action)).toEqual(['allow', 'allow', 'suspend', 'suspend']);
});

test('rules name tools by either name, and leave the rest to `otherwise`', async () => {
  const gate = rules({ allow: ['save'], deny: ['grep'] });
  const { workspace, ok, fails } = project({}, { gate, write: { signature: { name: 'save' } } });
  await ok('save', { file_path: 'a', content: '' });
  await ok('ls', {});
  expect(await fails('denied', 'grep', { pattern: 'a' })).toContain('the rule "grep" forbids it');
  expect(workspace.pending()).toEqual([]);
  await fails('denied', 'bash', { command: 'grep a a' });
  const edit = { tool: 'edit', toolName: 'edit', readOnly: false };
  expect(gate(edit)).toEqual({ action: 'suspend', reason: 'no rule allows edit' });
  expect(rules({ otherwise: 'deny' })({ ...edit, readOnly: true }).action).toBe('deny');
  expect(rules({ otherwise: 'allow' })(edit).action).toBe('allow');
});

test.each([
  { allow: ['a; b'] },
  { deny: ['edit(src/**)'] },
  { ask: [''] },
  { deny: ['multiEdit'] },
  { allow: 'ls' },
  { alow: [] },
])('a wrong rule throws: %j', (options) => expect(() => rules(options)).toThrow(Object.keys(options)[0]));
