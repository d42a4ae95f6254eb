// Starts the built server of next-app, and prints its route's answer.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';

const probe = createServer().listen(0, '127.0.0.1');
await once(probe, 'listening');
const { port } = probe.address();
await once(probe.close(), 'close');

const env = { ...process.env, HOSTNAME: '127.0.0.1', PORT: String(port) };
const server = spawn(process.execPath, ['out/next/server.js'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
try {
  for await (const output of server.stdout.iterator({ destroyOnReturn: false })) if (output.includes('Ready')) break;
  console.log(await (await fetch(`http://127.0.0.1:${port}/run`, { method: 'POST' })).text());
} finally {
  server.kill();
}
