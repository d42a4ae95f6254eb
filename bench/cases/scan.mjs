// Searches of the Linux tree that read every file, against spawning ripgrep. The answers must be equal.

import { deepStrictEqual } from 'node:assert';
import { createWorkspace } from '../../dist/index.mjs';
import { linuxTree, ripgrep, withoutLinks } from '../corpus.mjs';
import { ok, race, report } from '../harness.mjs';

const GREPS = [
  [{ pattern: 'ext4_journal_start' }, []],
  [{ pattern: 'EXPORT_SYMBOL_GPL' }, []],
  [{ pattern: 'no_such_symbol_anywhere' }, []],
  [{ pattern: 'usb_\\w+_urb\\(' }, []],
  [{ pattern: 'pm_resume', ignore_case: true }, ['-i']],
  [{ pattern: 'ERR_SYS|PME_TURN_OFF|LINK_REQ_RST' }, []],
  [{ pattern: '^#include <linux/(rbtree|xarray)\\.h>$' }, []],
  [{ pattern: '\\p{Greek}' }, []],
  [{ pattern: '[i++]', literal: true }, ['-F']],
  [{ pattern: 'import', type: 'py' }, ['-t', 'py']],
  [{ pattern: 'select CRC32', glob: 'Kconfig*' }, ['-g', 'Kconfig*']],
  [{ pattern: 'kfree\\(\\w+\\);\\n\\s*return -ENOMEM', multiline: true }, ['-U']],
];
const GLOBS = [
  '*.rs',
  '*.{dts,dtsi}',
  'Makefile',
  'fs/ext4/*.c',
  'drivers/**/Kconfig',
  '**/selftests/**/*.sh',
  'arch/*/boot/*.[cS]',
  'MAINTAINERS',
  'include/linux/???.h',
  '*[0-9][0-9].txt',
  'Documentation/**/*.rst',
  '*.c',
];

const cwd = linuxTree();
const workspace = createWorkspace({ cwd, search: { index: false } });

/**
 * @param {string} tool
 * @param {object} input
 * @param {string[]} flags
 * @param {number} rounds
 */
async function compare(tool, input, flags, rounds) {
  const ours = async () => ok(await workspace.call(tool, { ...input, head_limit: 0 })).data.files;
  const theirs = () => ripgrep(cwd, flags);
  const files = await ours();
  deepStrictEqual(withoutLinks(cwd, files).sort(), (await theirs()).sort());
  const [haft, peer] = await race(rounds, ours, theirs);
  return {
    work: `${tool} \`${input.pattern.replaceAll('|', '\\|')}\` (${files.length} files)`,
    haft,
    peerName: 'ripgrep',
    peer,
  };
}

for (const [input, flags] of GREPS)
  report({ ...(await compare('grep', input, ['-l', ...flags, '-e', input.pattern], 5)), goal: 1 });
for (const pattern of GLOBS) report(await compare('glob', { pattern }, ['--files', '-g', pattern], 5));
await workspace.close();
