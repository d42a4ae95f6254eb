#!/usr/bin/env node
// The `haft` command. Its logic is in crates/haft-cli, which reads and writes the standard streams itself.

import { constants } from 'node:os';
import { addon } from './binding/native.js';
import { hostInfo } from './binding/process-info.js';
import { messageOf } from './options.js';

async function main(): Promise<number> {
  const command = new (addon().NativeCommand)();
  let signalExitCode: number | undefined;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      // A second Ctrl-C exits at once, without waiting for the cleanup.
      if (signalExitCode !== undefined && signal === 'SIGINT') process.exit(signalExitCode);
      signalExitCode = 128 + constants.signals[signal];
      command.interrupt();
    });
  }
  const code = await command.run(process.argv.slice(2), JSON.stringify({ host: hostInfo() }));
  return signalExitCode ?? code;
}

main().then(process.exit, (error: unknown) => {
  console.error(`haft: ${messageOf(error)}`);
  process.exit(1);
});
