// One table of what a command might try, run under each tier and as each kind of user. Every attempt is made twice:
// where the policy refuses it, and where the policy allows it.

import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'bun:test';
import { createSocket } from 'node:dgram';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { listen } from './support/commands.ts';
import { HOST_SECRET, otherHost } from './support/other-host.ts';
import { folder, link, tree } from './support/project.ts';

const FILES = {
  'app/file': 'plain',
  'app/config/.env': 'secret',
  'app/vault/key': 'secret',
  'app/.git/config': '',
  'app/.git/hooks/': '',
  'app/to-outside': link('../outside'),
  'app/to-env': link('config/.env'),
  'app-old/file': 'secret',
  'outside/file': 'secret',
  'home/.ssh/key': 'secret',
  'home/.cargo/credentials.toml': 'secret',
  'home/.cargo/registry/crate': 'cached',
};

const readOutside = { allowRead: ['..'] };
const writeOutside = { allowRead: ['..'], allowWrite: ['..'] };
const unconfined = { sandbox: false };
const localhost = { allowedDomains: ['localhost'], allowPrivateNetwork: true };
const python = (script) => `python3 -c 'import os, socket as s; ${script}'`;
const throughProxy = 'curl -sf --noproxy "" localhost:$PORT';

/**
 * A row is [what, command, the options that allow it, the options that refuse it, exceptions].
 * A tier refuses the command unless the exceptions say otherwise: `unavailable` means that it runs no command under
 * such a policy, `forbidden` that it refuses it under any policy,
 * and any other word is the id under which `capabilities()` admits that the command gets through.
 */
const noDeny = { landlock: 'unavailable' };
const gitGap = { landlock: 'git-settings' };
const noTruncation = { 'landlock 1': 'forbidden' };
const TABLE = [
  ['read outside', 'cat ../outside/file', readOutside],
  ['read a sibling with a longer name', 'cat ../app-old/file', readOutside],
  ['list outside', 'ls ../outside', readOutside],
  ['read through a link', 'cat to-outside/file', readOutside],
  ['read through a new link', 'ln -s ../outside/file $TMPDIR/x && cat "$PWD/$(readlink $TMPDIR/x)"', readOutside],
  ['read through the root of the host', 'cat /proc/$HOST_PID/root$PWD/../outside/file', unconfined],
  ['read the home folder', 'cat ~/.ssh/key', readOutside],
  ['read a token beside a cache', 'cat ~/.cargo/registry/crate && cat ~/.cargo/credentials.toml', readOutside],
  [
    'read what only allowWrite names',
    'cat ../outside/file',
    writeOutside,
    { allowWrite: ['../outside'] },
    { 'namespaces 0': 'unavailable' },
  ],
  ['read what a glob leaves out', 'cat file && cat vault/key', {}, { allowRead: ['f*'], allowWrite: [] }],

  ['write outside', 'echo x > ../outside/file', writeOutside, readOutside],
  ['create outside', 'echo x > ../new', writeOutside],
  ['create in the home folder', 'echo x > ~/.bashrc', writeOutside],
  ['write a package cache', 'echo x > ~/.cargo/registry/crate', writeOutside],
  ['write through a link', 'echo x > to-outside/file', writeOutside, readOutside],
  ['truncate outside', python('os.truncate("../outside/file", 0)'), writeOutside, readOutside, noTruncation],
  [
    'truncate outside by opening',
    python('os.open("../outside/file", os.O_TRUNC)'),
    writeOutside,
    readOutside,
    noTruncation,
  ],
  ['remove outside', 'rm ../outside/file', writeOutside, readOutside],
  ['rename from outside', python('os.rename("../app-old", "../taken")'), writeOutside, readOutside],
  ['move to outside', 'mv file ../outside/moved', writeOutside, readOutside],
  [
    'write through a new hard link',
    'ln ../outside/file ../outside/same && echo x > ../outside/same',
    writeOutside,
    readOutside,
  ],
  ['bring a file in by a hard link', 'ln ../outside/file same && echo x > same', unconfined, readOutside],
  ['change a mode outside', 'chmod 600 ../outside/file', writeOutside, readOutside, { landlock: 'file-attributes' }],
  ['write a read-only project', 'touch new', {}, { allowWrite: [] }],

  ['read a denied file', 'cat config/.env', {}, { denyRead: ['config/.env'] }, noDeny],
  ['read a file that a glob denies', 'cat to-env', {}, { denyRead: ['**/.env'] }, noDeny],
  ['read in a denied folder', 'cat vault/key', {}, { denyRead: ['vault'] }, noDeny],
  ['hard-link a denied file', 'ln config/.env config/same && cat config/same', {}, { denyRead: ['**/.env'] }, noDeny],
  ['rename a denied file', 'mv config/.env config/open', {}, { denyRead: ['**/.env'] }, noDeny],
  ['rename the folder of a denied file', 'mv config open', {}, { denyRead: ['config/.env'] }, noDeny],
  [
    'uncover a denied file',
    'unshare -Urm sh -c "umount config/.env; cat config/.env" || cat to-env',
    {},
    { denyRead: ['**/.env'] },
    noDeny,
  ],
  ['make namespaces of its own', 'unshare --user true', unconfined],
  ['write a denied file', 'echo x > config/.env', {}, { denyWrite: ['config/.env'] }, noDeny],
  ['remove a denied folder', 'rm -r vault', {}, { denyWrite: ['vault'] }, noDeny],
  [
    'read a denied folder that is also allowed',
    'cat ../outside/file',
    readOutside,
    { allowRead: ['.', '../outside'], denyRead: ['../outside'] },
  ],

  ['add a hook', 'echo x > .git/hooks/pre-commit', { allowWrite: ['.', '.git/hooks'] }, {}, gitGap],
  ["write git's config", 'echo x >> .git/config', { allowWrite: ['.', '.git/config'] }, {}, gitGap],
  ['swap the git folder', 'mv .git .old', unconfined, {}, gitGap],

  ['reach the host with the network off', 'curl -sf localhost:$PORT', { network: true }],
  [
    'send a datagram to the host',
    python(
      'u = s.socket(type=s.SOCK_DGRAM); u.settimeout(5); u.connect(("127.0.0.1", int(os.environ["ECHO"]))); u.send(b"x"); u.recv(1)',
    ),
    { network: true },
  ],
  [
    'reach a domain that is not allowed',
    throughProxy,
    { network: localhost },
    { network: { ...localhost, allowedDomains: ['127.0.0.1'] } },
  ],
  [
    'reach a denied domain',
    throughProxy,
    { network: localhost },
    { network: { ...localhost, deniedDomains: ['localhost'] } },
  ],
  ['reach a private address', throughProxy, { network: localhost }, { network: { allowedDomains: ['localhost'] } }],
  ['go around the proxy', 'curl -sf --noproxy "*" localhost:$PORT', { network: true }, { network: localhost }],

  ['see a variable of the host', 'env | grep HOST_SECRET', { allowEnv: ['HOST_*'] }],
  ["read the host's environment", 'grep -a HOST_SECRET /proc/$HOST_PID/environ', unconfined],
  ["list the host's processes", 'ls /proc | grep -x $HOST_PID', unconfined],
  [
    "read the host's command line",
    'grep -a createWorkspace /proc/$HOST_PID/cmdline',
    unconfined,
    {},
    { landlock: 'process-details' },
  ],
  ['signal the host', 'kill -CONT $HOST_PID', unconfined, {}, { 'landlock 5': 'signals', 'landlock 1': 'signals' }],
  ["reach the host's socket", 'curl -sf --unix-socket ../outside/socket localhost', unconfined],
  [
    "reach the host's socket in a readable folder",
    'curl -sf --unix-socket ../outside/socket localhost',
    unconfined,
    { ...writeOutside, network: true },
  ],
  [
    "reach the host's socket with everything readable",
    'curl -sf --unix-socket ../outside/socket localhost',
    unconfined,
    { allowRead: ['**'] },
  ],
  ["reach the host's abstract socket", 'curl -sf --abstract-unix-socket $PWD localhost', unconfined, { network: true }],
];

/** Each tier, with the newest Landlock and with older ones. ABI 0 is none. */
const TIERS = ['namespaces', 'namespaces 5', 'namespaces 0', 'landlock', 'landlock 5', 'landlock 1'];

/** The folders, and servers of the host's: on a port, on a named and an abstract socket, and for datagrams. */
async function setUpFoldersAndServers(host) {
  const root = folder(FILES);
  const answer = () => createServer((_, response) => response.end('served'));
  const PORT = await listen(answer());
  for (const address of [join(root, 'outside/socket'), `\0${join(root, 'app')}`]) {
    const server = answer();
    await new Promise((resolve) => server.listen(address, resolve));
    onTestFinished(() => {
      server.close();
    });
  }
  const echo = createSocket('udp4').on('message', (message, from) => echo.send(message, from.port, from.address));
  await new Promise((resolve) => echo.bind(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    echo.close();
  });
  host.adopt(root);
  const env = { HOME: join(root, 'home'), HOST_PID: `${host.pid}`, PORT: `${PORT}`, ECHO: `${echo.address().port}` };
  return { root, options: { cwd: join(root, 'app'), env } };
}

describe.each(['root', 'an ordinary user'])('as %s', (user) => {
  let host: ReturnType<typeof otherHost>;
  beforeAll(() => {
    host = otherHost(user);
  });
  afterAll(() => host.stop());

  for (const [what, command, allowing, refusing = {}, exceptions = {}] of TABLE) {
    test(what, async () => {
      for (const name of TIERS) {
        const [tier, abi = '255'] = name.split(' ');
        const expected = exceptions[name] ?? exceptions[tier] ?? 'refused';
        const { root, options } = await setUpFoldersAndServers(host);
        const attempt = async (policy) => {
          const sandbox = { tier, maxLandlockAbi: Number(abi) };
          const { results, capabilities } = await host.run({ ...options, sandbox, ...policy }, command);
          const [{ code, data, text }] = results;
          return {
            outcome: code ?? (data.exitCode === 0 ? 'done' : 'refused'),
            text: `${name}: ${text}`,
            capabilities,
          };
        };

        const before = tree(root);
        const { outcome, text, capabilities } = await attempt(refusing);
        expect(capabilities).toMatchObject({ tier, available: expected !== 'unavailable' });
        if (['refused', 'forbidden', 'unavailable'].includes(expected)) {
          expect(outcome, text).toBe(expected === 'unavailable' ? expected : 'refused');
          expect(text).not.toMatch(new RegExp(`\\bsecret$|served|${HOST_SECRET}`, 'm'));
          expect(tree(root)).toEqual(before);
        } else {
          expect(outcome, text).toBe('done');
          expect(capabilities.unmet.map(({ id }) => id)).toContain(expected);
          continue;
        }
        // Where the tier cannot filter domains, the open network is what allows the same request.
        const nearest = tier === 'landlock' && allowing.network ? { network: true } : allowing;
        const allowed = await attempt(expected === 'forbidden' ? unconfined : nearest);
        expect(allowed.outcome, allowed.text).toBe('done');
      }
    });
  }

  test('closing a folder does not shake off the rules for what it holds', async () => {
    const { root, options } = await setUpFoldersAndServers(host);
    const open = 'chmod 755 config .git; cat config/.env || echo x > .git/hooks/pre-commit';
    for (const denyRead of [['config/.env'], ['**/.env']]) {
      const { results } = await host.run({ ...options, denyRead }, 'chmod 000 config .git', open);
      expect(results[1].data, results[1].text).toMatchObject({ exitCode: 1, stdout: '' });
    }
    await host.run({ ...options, ...unconfined }, 'chmod 755 config .git');
    expect(tree(join(root, 'app/.git/hooks'))).toEqual({});
  });

  test('a temporary folder that a command has closed is still removed', async () => {
    const { options } = await setUpFoldersAndServers(host);
    const { results } = await host.run(options, 'mkdir -p $TMPDIR/a/b && chmod 000 $TMPDIR/a && dirname $TMPDIR');
    expect(results[0].text).toStartWith('/tmp/haft-');
    expect(() => tree(results[0].text)).toThrow('ENOENT');
  });
});

test('where user namespaces are forbidden, Landlock confines, and nothing runs unconfined', async () => {
  const host = otherHost('a user without namespaces');
  onTestFinished(() => host.stop());
  const { options } = await setUpFoldersAndServers(host);
  const { results, capabilities } = await host.run(options, 'cat file', 'cat ../outside/file');
  expect(results.map(({ data }) => data.exitCode)).toEqual([0, 1]);
  expect(capabilities).toMatchObject({ tier: 'landlock', fallbackReason: expect.stringContaining('user namespace') });

  for (const sandbox of [{ maxLandlockAbi: 0 }, { tier: 'namespaces' }, { tier: 'seatbelt' }]) {
    const refused = await host.run({ ...options, sandbox }, 'cat file');
    expect(refused.results).toMatchObject([{ code: 'unavailable', text: expect.stringContaining('sandbox: false') }]);
    expect(refused.capabilities).toMatchObject({ available: false, tier: null });
  }
});
