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

// The tables of scripts and rules are beside the engine, in crates/haft-policy/src/gate/.
test("a gate is told a script's commands, or null where they cannot be known, and rules decide by them", async () => {
  const intentOf = inspector();
  expect((await intentOf('git status; rm -r x')).commands).toEqual(['git status', 'rm -r x']);
  expect((await intentOf('$CMD x')).commands).toBeNull();
  expect((await inspector({ bash: { shell: 'fish' } })('a')).commands).toBeNull();

  const gate = rules({ allow: ['*'], deny: ['rm'] });
  expect(gate(await intentOf('mv a b')).action).toBe('allow');
  expect(gate(await intentOf('eval "$x"')).action).toBe('suspend');
  expect(gate(await intentOf('ls $(rm x)')).action).toBe('deny');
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
