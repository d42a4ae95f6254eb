// A real sshd on loopback, for the tests and the benchmarks. Its keys are made for the run, and it changes no setting
// of the machine's.

import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { cache, unpack } from './debian.mjs';

const INSTALL_ADVICE = 'This needs OpenSSH: apt-get install openssh-client openssh-server';

/** The system's sshd, or else Debian's in the cache. */
function findSshd() {
  if (spawnSync('ssh', ['-V']).error) throw new Error(INSTALL_ADVICE);
  if (existsSync('/usr/sbin/sshd')) return { path: '/usr/sbin/sshd', env: {}, settings: [] };
  const root = join(cache, 'openssh-server');
  try {
    if (!existsSync(root)) unpack(['openssh-server', 'libwrap0'], 'usr', root);
  } catch (cause) {
    throw new Error(INSTALL_ADVICE, { cause });
  }
  const files = readdirSync(root, { recursive: true, encoding: 'utf8' }).map((name) => join(root, name));
  const named = (/** @type {string} */ name) => files.filter((file) => file.endsWith(`/${name}`));
  const settings = [
    ...named('sshd-session').map((file) => `SshdSessionPath ${file}`),
    ...named('sshd-auth').map((file) => `SshdAuthPath ${file}`),
  ];
  const env = { LD_LIBRARY_PATH: named('libwrap.so.0').map(dirname).join(':') };
  return { path: join(root, 'sbin/sshd'), env, settings };
}

/**
 * The command to put before sshd. Run as root, sshd needs the user `sshd` and the folder /run/sshd. It gets both in a
 * private mount namespace.
 * @param {string} folder
 */
function launcher(folder) {
  if (process.getuid?.() !== 0) return [];
  const users = `${readFileSync('/etc/passwd', 'utf8')}sshd:x:65534:65534::/run/sshd:/bin/false\n`;
  writeFileSync(join(folder, 'passwd'), users);
  const script =
    'mount --bind "$0/passwd" /etc/passwd; mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; exec "$@"';
  return ['unshare', '--mount', 'sh', '-ec', script, folder];
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** `config` is a file for `ssh -F`, in which the server is the host `far`. */
export async function startSshd() {
  const { path, env, settings } = findSshd();
  const folder = mkdtempSync(join(tmpdir(), 'haft-sshd-'));
  const port = await freePort();
  const file = (/** @type {string} */ name, /** @type {string[]} */ ...lines) => {
    writeFileSync(join(folder, name), `${lines.join('\n')}\n`);
    return join(folder, name);
  };
  for (const key of ['host', 'user']) execFileSync('ssh-keygen', ['-qt', 'ed25519', '-N', '', '-f', join(folder, key)]);
  const serverConfig = file(
    'sshd_config',
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${folder}/host`,
    `AuthorizedKeysFile ${folder}/user.pub`,
    `SetEnv "PATH=${process.env.PATH}"`,
    'AuthenticationMethods publickey',
    'DisableForwarding yes',
    'MaxStartups 100',
    'PermitUserRC no',
    'PidFile none',
    'StrictModes no',
    'UsePAM no',
    ...settings,
  );
  const config = file(
    'ssh_config',
    'Host far',
    'HostName 127.0.0.1',
    `Port ${port}`,
    `User ${userInfo().username}`,
    `IdentityFile ${folder}/user`,
    `UserKnownHostsFile ${file('known_hosts', `far ${readFileSync(join(folder, 'host.pub'), 'utf8')}`)}`,
    'HostKeyAlias far',
    'BatchMode yes',
    'IdentitiesOnly yes',
    'IdentityAgent none',
    'KexAlgorithms curve25519-sha256',
  );
  const [command, ...args] = [...launcher(folder), path, '-D', '-e', '-f', serverConfig];
  const server = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['ignore', 'ignore', 'pipe'] });
  const stop = () => {
    server.kill();
    rmSync(folder, { recursive: true, force: true });
  };
  let log = '';
  await new Promise((resolve, reject) => {
    server.stderr.on('data', (bytes) => {
      log += bytes;
      if (log.includes('Server listening')) resolve(undefined);
    });
    server.on('error', reject).on('close', () => reject(new Error(`sshd did not start: ${log}`)));
  }).catch((error) => {
    stop();
    throw error;
  });
  return { config, stop };
}
