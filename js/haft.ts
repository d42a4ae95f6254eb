#!/usr/bin/env node
// The `haft` command. All of it is in src/cli, which reads and writes the standard streams itself.

import { constants } from 'node:os';
import { host } from './host.js';
import { addon } from './native.js';
import { messageOf } from './options.js';

async function main(): Promise<number> {
  const command = new (addon().NativeCommand)();
  let interrupted: number | undefined;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      // Whoever asks twice does not want to wait for the cleaning up.
      if (interrupted !== undefined && signal === 'SIGINT') process.exit(interrupted);
      interrupted = 128 + constants.signals[signal];
      command.interrupt();
    });
  }
  const code = await command.run(process.argv.slice(2), JSON.stringify({ host: host() }));
  return interrupted ?? code;
}

main().then(process.exit, (error: unknown) => {
  console.error(`haft: ${messageOf(error)}`);
  process.exit(1);
});
