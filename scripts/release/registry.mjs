// A registry on loopback that serves packed tarballs, so that each package manager picks the platform's own.

import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename } from 'node:path';
import { PLATFORMS } from '../platforms.mjs';
import { run } from '../run.mjs';
import { tarballOf } from './pack.mjs';

/**
 * @param {string} folder Holds the tarballs.
 * @returns {Promise<{ url: string, close(): void }>}
 */
export async function serveRegistry(folder) {
  const bodies = new Map();
  const server = createServer((request, response) => {
    const body = bodies.get(decodeURIComponent(request.url));
    response.writeHead(body ? 200 : 404, { 'cache-control': 'no-store' }).end(body ?? '{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;

  for (const path of ['root', ...PLATFORMS].map((name) => tarballOf(name, folder)).filter(existsSync)) {
    const file = basename(path);
    const bytes = readFileSync(path);
    const manifest = JSON.parse(run('tar', ['-xzOf', file, 'package/package.json'], { cwd: folder, stdio: 'pipe' }));
    const { name, version } = manifest;
    const integrity = `sha512-${createHash('sha512').update(bytes).digest('base64')}`;
    const versions = { [version]: { ...manifest, dist: { tarball: `${url}/${file}`, integrity } } };
    // pnpm and Bun can be set to pass over a release that is only hours old.
    const time = { [version]: new Date(0).toISOString() };
    bodies.set(`/${name}`, JSON.stringify({ name, 'dist-tags': { latest: version }, versions, time }));
    bodies.set(`/${file}`, bytes);
  }
  return {
    url,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
